"""SNR, bit error rate and generalised mutual information, from what was sent and received."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cds_gym.fiber.formats import Format, as_format

_CHUNK = 1 << 16  # symbols times points
_LEAST_NOISE = 1e-20


class Quality(NamedTuple):
    """`gmi_bits` is for a symbol of one polarisation. Gaussian symbols have no `ber`, and give NaN."""

    snr_db: float
    ber: float
    gmi_bits: float


def gmi(sent: ArrayLike, received: ArrayLike, format: Format | str = "16qam") -> float:
    """The bits a symbol and polarisation that an ideal soft decoder of bits could carry. See `quality`."""
    return quality(sent, received, format).gmi_bits


def quality(sent: ArrayLike, received: ArrayLike, format: Format | str = "16qam") -> Quality:
    """Score `received` symbols, at any one scale and rotation, against the labels `sent`.

    The receiver takes the noise as circular and Gaussian, and knows each label's probability. Its GMI is
    H(X) − Σᵢ H(Bᵢ | Y) over the bits Bᵢ of a label, and it decides each bit by its posterior.
    """
    format, sent, received = as_format(format), np.asarray(sent), np.asarray(received)
    if sent.shape != received.shape or sent.size < 2:
        raise ValueError(
            f"sent and received need one shape, of 2 symbols or more, not {sent.shape} and {received.shape}"
        )
    if received.dtype.kind not in "iufc" or not np.isfinite(received).all():
        raise ValueError("received must hold finite complex numbers")
    symbols = format.symbols(sent).ravel()
    aligned = align(symbols, received.ravel())
    noise = max(float(np.mean(np.abs(aligned - symbols) ** 2)), _LEAST_NOISE)
    snr = float(np.mean(np.abs(symbols) ** 2)) / noise
    if format.is_gaussian:
        return Quality(10 * math.log10(snr), math.nan, math.log2(1 + snr))
    return Quality(10 * math.log10(snr), *_bit_metrics(sent.ravel(), aligned, noise, format))


def align(symbols: np.ndarray, received: np.ndarray) -> np.ndarray:
    """`received` without the gain and phase that, along the last axis, best explain it by `symbols`."""
    match = (received * symbols.conj()).sum(axis=-1, keepdims=True, dtype=complex)
    if not match.all():
        raise ValueError("received holds nothing of what was sent")
    return received * ((np.abs(symbols) ** 2).sum(axis=-1, keepdims=True) / match)


def _bit_metrics(sent: np.ndarray, aligned: np.ndarray, noise: float, format: Format) -> tuple[float, float]:
    labels = np.arange(len(format.points))
    points, log_prior = format.symbols(labels), np.log(format.probabilities)
    ones = labels[:, None] >> np.arange(format.bits) & 1
    sides = np.concatenate([1 - ones, ones], axis=1).astype(float)
    slopes, offsets = (
        2 * np.stack([points.real, points.imag]) / noise,
        log_prior - np.abs(points) ** 2 / noise,
    )
    errors, lost_bits, size = 0, 0.0, _CHUNK // len(labels)
    for start in range(0, len(sent), size):
        scores = aligned[start : start + size, None].view(float) @ slopes + offsets
        weights = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -600))
        if_zero, if_one = np.split(weights @ sides, 2, axis=1)
        right = np.where(ones[sent[start : start + size]], if_one, if_zero) / (if_zero + if_one)
        errors += int(np.count_nonzero(right < 0.5))
        lost_bits -= np.log2(right).sum()
    entropy_bits = -format.probabilities @ log_prior / math.log(2)
    return errors / (sent.size * format.bits), max(float(entropy_bits - lost_bits / sent.size), 0.0)
