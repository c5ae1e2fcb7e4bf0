"""The linear part of the sequence model: least squares for each position of a frame, shrunk across positions.

A sample's residual about its class mean is predicted from the residuals and class means of the `focus`
positions before it, its own class mean, and the raw samples of the `focus` positions after it. Arrays
are real or complex, as the observation is, so a complex tap costs two real parameters and not four.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

VARIANCE_FLOOR = 1e-6  # in units of the samples' power: keeps a noise-free channel solvable
WIDTH_AT_ONE_FRAME = 0.2  # of the window that pools positions, as a share of the frame
EDGE_PRIOR_FRAMES = 150  # an edge position's own data outweigh the interior's from this many frames on


@dataclass(frozen=True)
class Taps:
    """The innovation at n is Σ samples[n, k]·y(n + k − focus) − Σ means[n, k]·u(n + k − focus).

    Here y is the sample and u its class mean. Both fields are real, [time, 2·focus + 1, axes, axes].
    """

    samples: np.ndarray
    means: np.ndarray
    variance: np.ndarray  # [time], of the innovation


def lag_products(samples: np.ndarray, means: np.ndarray, focus: int) -> np.ndarray:
    """Sums over frames of v(n)·v(n + k)ᴴ for k up to 2·focus, where v stacks the residual and the class mean.

    The inputs are [frames, time, dimension]; the result is [time, 2·dimension, (2·focus + 1)·2·dimension].
    """
    frames, time, dimension = samples.shape
    rows = np.zeros((time + 2 * focus, 2 * dimension, frames), samples.dtype)
    rows[:time, dimension:] = means.transpose(1, 2, 0)
    np.subtract(samples.transpose(1, 2, 0), rows[:time, dimension:], out=rows[:time, :dimension])
    windows = sliding_window_view(rows.reshape(-1, frames), (2 * focus + 1) * 2 * dimension, axis=0)
    products = (rows[:time].conj() @ windows[:: 2 * dimension]).conj()
    return products.astype(np.result_type(products, np.float64))


def solve(products: np.ndarray, frames: int, length: int, lookahead_ridge: float) -> Taps:
    """The taps for frames of `length` symbols. Another length than the training frames' gets pooled taps."""
    time, dimension = len(products), products.shape[1] // 2
    focus = products.shape[2] // (4 * dimension)
    mixing, offsets, is_ahead = _variables(focus, dimension)
    own = mixing @ _windows(products / frames, focus) @ mixing.T
    interior = own[focus : time - focus]
    pooled = interior.mean(axis=0)
    # The first ridge is a unit Gaussian prior on each tap.
    ridge = VARIANCE_FLOOR + pooled[0, 0].real / (frames * len(interior)) + lookahead_ridge * is_ahead
    if length == time:
        weights = smoother(time, frames)[:, focus : time - focus]
        weights = weights / weights.sum(axis=1, keepdims=True)
        local = (weights @ interior.reshape(len(interior), -1).view(float)).view(own.dtype).reshape(own.shape)
        counts = frames / (weights**2).sum(axis=1)
        grams = pooled + _locality(pooled + np.diag(ridge), local - pooled, counts, dimension) * (
            local - pooled
        )
        edges = np.r_[:focus, time - focus : time]
        grams[edges] += (own[edges] - grams[edges]) * (frames / (frames + EDGE_PRIOR_FRAMES))
    else:
        grams = np.repeat(pooled[None], length, axis=0)
    positions = np.arange(length)[:, None] + offsets
    inside = (positions >= 0) & (positions < length)
    grams = grams * (inside[:, :, None] & inside[:, None, :]) + np.diag(ridge)
    innovation, covariance = _regress(grams, dimension)
    taps = (innovation @ mixing).reshape(length, dimension, 2 * focus + 1, 2, dimension)
    on_residuals, on_means = taps.transpose(3, 0, 2, 1, 4)
    variance = np.maximum(np.trace(covariance, axis1=1, axis2=2).real, VARIANCE_FLOOR)
    return Taps(_real(on_residuals), _real(on_residuals - on_means), variance)


def smoother(time: int, frames: int) -> np.ndarray:
    """Weights [time, time] that average over neighbouring positions; more frames need fewer neighbours."""
    width = max(WIDTH_AT_ONE_FRAME * time / frames ** (1 / 3), 1.0)
    bell = np.exp(-0.5 * np.minimum(np.arange(1 - time, time) ** 2 / width**2, 100))
    weights = sliding_window_view(bell, time)[::-1]
    return weights / weights.sum(axis=1, keepdims=True)


def _regress(grams: np.ndarray, targets: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows that turn the variables into the first `targets` ones' innovations, and their covariance."""
    solution = np.linalg.solve(grams[..., targets:, targets:], grams[..., targets:, :targets])
    identity = np.broadcast_to(np.eye(targets), (*grams.shape[:-2], targets, targets))
    rows = np.concatenate([identity, -solution.conj().swapaxes(-1, -2)], axis=-1)
    return rows, rows @ grams[..., :targets]


def _locality(pooled: np.ndarray, deviations: np.ndarray, counts: np.ndarray, targets: int) -> float:
    """The James-Stein share of the positions' deviations from the pooled taps that is more than chance."""
    rows, covariance = _regress(pooled, targets)
    gradients = rows @ deviations[:, :, targets:]
    gains = (gradients @ np.linalg.inv(pooled[targets:, targets:]) * gradients.conj()).sum(axis=(1, 2)).real
    chance = np.trace(covariance).real * (len(pooled) - targets)
    return float(1 - chance / max(np.mean(gains * counts), chance))


def _windows(products: np.ndarray, focus: int) -> np.ndarray:
    """For each position, the Gram matrix of v over the window around it, which is zero outside the frame."""
    time, size, span = products.shape
    products = np.pad(products, ((focus, focus), (0, 0), (0, 0)))
    grams = np.empty((time, span, span), products.dtype)
    for k, start in enumerate(range(0, span, size)):
        block = products[k : k + time, :, : span - start]
        grams[:, start : start + size, start:] = block
        grams[:, start:, start : start + size] = block.conj().swapaxes(1, 2)
    return grams


@lru_cache
def _variables(focus: int, dimension: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The target and the regressors as sums of a window's entries; their offsets; which look ahead."""
    residual, mean = np.eye(4 * focus + 2).reshape(2 * focus + 1, 2, -1).swapaxes(0, 1)
    rows = [residual[focus], *residual[:focus], *mean[: focus + 1], *(residual + mean)[focus + 1 :]]
    offsets = np.repeat(np.r_[0, -focus:0, -focus : focus + 1], dimension)
    return np.kron(rows, np.eye(dimension)), offsets, offsets > 0


def _real(matrices: np.ndarray) -> np.ndarray:
    """Complex matrices as the real ones that act on real and imaginary parts side by side."""
    if not np.iscomplexobj(matrices):
        return matrices
    size = 2 * matrices.shape[-1]
    result = np.empty((*matrices.shape[:-2], size, size))
    result[..., ::2, ::2] = result[..., 1::2, 1::2] = matrices.real
    result[..., 1::2, ::2], result[..., ::2, 1::2] = matrices.imag, -matrices.imag
    return result
