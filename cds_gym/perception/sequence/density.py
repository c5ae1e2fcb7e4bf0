"""The sequence model's noise law, which covers Gaussian, heavy-tailed, skewed and signal-dependent noise.

An innovation e is whitened, moved to its mode and bent to e + skew·|e| on each axis. With d its squared
length times the precisions of the position and the transition, the density is Σ weight·(1 + d)^−power: a
mixture of Student's t laws, from wide and heavy to nearly Gaussian, that costs one division and no exp.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from cds_gym._support.kernels import kernel
from cds_gym.perception.sequence.pairs import cell_sums, effects, outlier_weights, shrunk
from cds_gym.perception.sequence.regression import VARIANCE_FLOOR, smoother

POWERS = np.array([2.0, 4.0, 8.0, 16.0, 32.0])
_TAIL = 0.04  # skew is read from this quantile, the median and the opposite quantile
_SKEW_VARIANCE = 12.0  # of that reading on heavy-tailed symmetric noise, times the sample size
_CAP = 5.0  # a power counts towards a variance up to this many times the mean
_LOWEST_LEVEL = 0.05  # of a position's or a transition's variance, against the mean
_BINS_PER_OCTAVE = 4
_OCTAVES = 16  # on each side of the mean power


@dataclass(frozen=True)
class Density:
    """The fitted law. `time_precision` applies on top of the regression's variance for each position."""

    whitening: np.ndarray  # [axes, axes]
    slopes: np.ndarray  # [axes, states]: how much more of the look-ahead term a state's mean takes
    mode: np.ndarray  # [axes], after whitening
    skew: np.ndarray  # [axes]
    time_precision: np.ndarray  # [time]
    pair_precision: np.ndarray  # [states + 1, states]
    weights: np.ndarray  # for POWERS, summing to 1


def fit_density(
    innovations: np.ndarray, ahead: np.ndarray, cells: np.ndarray, variance: np.ndarray, states: int
) -> Density:
    """Fit the law to `innovations` [axes, symbols], whose positions have about the given variances.

    `ahead` is the later samples' part in each innovation, and `cells` each symbol's transition.
    """
    axes, time, frames = len(innovations), len(variance), cells.size // len(variance)
    evening = np.tile(np.sqrt(variance.mean() / variance).astype(np.float32), frames)
    evened = innovations * evening
    weights = outlier_weights(evened)
    covariance = np.array([evened @ row for row in evened * weights], float) / cells.size
    values, vectors = np.linalg.eigh(covariance)
    whitening = vectors / np.sqrt(np.maximum(values, VARIANCE_FLOOR)) @ vectors.T
    white, ahead = (np.dot(whitening.astype(np.float32), each) for each in (evened, ahead * evening))
    slopes = _take_slopes(white, ahead, weights, cells, states)
    mode, skew = _two_piece(white)
    white -= mode.astype(np.float32)[:, None]
    white += np.abs(white) * skew.astype(np.float32)[:, None]
    power = np.einsum("an,an->n", white, white).reshape(frames, time) + np.float32(1e-2)

    window = smoother(time, frames)
    excess = _excess(power)
    counts = frames / (window**2).sum(axis=1)
    by_time = _level(shrunk((window @ excess.mean(axis=0))[None], counts, float(excess.var()))[0])
    power = (power * (1 / by_time).astype(np.float32)).ravel()
    mass, sums, spread = cell_sums(_excess(power)[None], np.ones_like(power), cells, states)
    by_pair = _level(effects(sums, mass, spread)[0])
    power *= (1 / by_pair).astype(np.float32).take(cells)

    precision, mixture = _mixture(power, axes)
    return Density(whitening, slopes, mode, skew, variance.mean() / by_time, precision / by_pair, mixture)


def _take_slopes(
    white: np.ndarray, ahead: np.ndarray, weights: np.ndarray, cells: np.ndarray, states: int
) -> np.ndarray:
    """Fit and remove each state's own gain on `ahead`: a saturated level feels later symbols less."""
    mass, sums, _ = cell_sums(np.concatenate([ahead * white, ahead * ahead]), weights, cells, states)
    products, powers = np.split(sums.sum(axis=1), 2)
    typical = powers.sum() / mass.sum() / len(white) + 1e-12
    slopes = shrunk(products / (powers + typical), mass.sum(axis=0) + 1, 1 / typical)
    white -= ahead * np.tile(slopes.astype(np.float32), states + 1).take(cells, axis=1)
    return slopes


def _excess(power: np.ndarray) -> np.ndarray:
    capped = np.minimum(power, _CAP * power.mean())
    return capped / capped.mean() - 1


def _level(excess: np.ndarray) -> np.ndarray:
    return np.maximum(1 + excess, _LOWEST_LEVEL)


def _two_piece_quantiles(skew: float) -> list[float]:
    """The two tails' quantiles and the median of the law that `skew` bends into a standard normal."""
    left, right, quantile = 1 / (1 - skew), 1 / (1 + skew), NormalDist().inv_cdf
    below = left / (left + right)
    return [
        left * quantile(p / below / 2) if p < below else -right * quantile((1 - p) / (1 - below) / 2)
        for p in (_TAIL, 0.5, 1 - _TAIL)
    ]


_SKEWS = np.linspace(0.8, -0.8, 33)
_LOW, _MEDIAN, _HIGH = np.transpose([_two_piece_quantiles(skew) for skew in _SKEWS])


def _two_piece(white: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mode and skew of each row, matched to its quantiles."""
    size = white.shape[1]
    low, median, high = np.sort(white)[:, [int(_TAIL * size), size // 2, -1 - int(_TAIL * size)]].T
    width = high - low + 1e-9
    lean = (high + low - 2 * median) / width
    share = lean**2 / (lean**2 + _SKEW_VARIANCE / size)
    leans = (_HIGH + _LOW - 2 * _MEDIAN) / (_HIGH - _LOW)
    mode = share * median - width * np.interp(share * lean, leans, _MEDIAN / (_HIGH - _LOW))
    return mode, np.interp(share * lean, leans, _SKEWS)


def _mixture(power: np.ndarray, axes: int) -> tuple[float, np.ndarray]:
    """The precision and the weights of the density, by expectation-maximisation on a histogram."""
    mean, middle = power.mean(), _OCTAVES * _BINS_PER_OCTAVE
    bins = np.clip(np.log2(power / mean) * _BINS_PER_OCTAVE + middle, 0, 2 * middle - 1).astype(np.intp)
    counts = np.bincount(bins)
    filled = np.flatnonzero(counts)
    # A power whose law has no finite mass in this many dimensions gets no weight.
    peaks = np.array([math.gamma(p) / math.gamma(p - axes / 2) if p > axes / 2 else 0.0 for p in POWERS])
    centres = mean * 2 ** ((filled + 0.5 - middle) / _BINS_PER_OCTAVE)
    precision, shares = _maximise(centres, counts[filled], peaks, axes, axes / (2 * POWERS[-1] * float(mean)))
    return precision, shares * peaks / (shares @ peaks)


@kernel
def _maximise(
    centres: np.ndarray, counts: np.ndarray, peaks: np.ndarray, axes: int, precision: float
) -> tuple[float, np.ndarray]:
    shares, parts, claimed = POWERS**3, np.empty(len(peaks)), np.empty(len(peaks))
    for _ in range(100):
        claimed[:] = 0.2  # no law dies out, so that an outlier unlike any in training keeps a likelihood
        pull = size = 0.0
        for b in range(len(centres)):
            q = 1 / (1 + precision * centres[b])
            term, density = q, 0.0
            for k in range(len(peaks)):
                term *= term
                parts[k] = shares[k] * peaks[k] * term
                density += parts[k]
            for k in range(len(peaks)):
                claimed[k] += counts[b] * parts[k] / density
                pull += counts[b] * parts[k] / density * POWERS[k] * centres[b] * q
            size += counts[b]
        precision = axes / 2 * size / pull
        for k in range(len(peaks)):
            shares[k] = claimed[k] / size
    return precision, shares
