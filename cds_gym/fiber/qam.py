"""Gray-coded 16-QAM on the ±1, ±3 grid. A label's high two bits give I, and its low two give Q."""

import numpy as np
from numpy.typing import ArrayLike

from cds_gym.fiber.formats import Format

BITS_PER_SYMBOL = Format("16qam").bits
CONSTELLATION = Format("16qam").points
SYMBOL_ENERGY = 10.0


def nearest_symbol(received: ArrayLike) -> np.ndarray:
    """The conventional receiver: the label of the point nearest to each received symbol."""
    symbols = np.asarray(received)
    if symbols.dtype.kind not in "iufc" or not np.isfinite(symbols).all():
        raise ValueError("received must hold finite complex numbers")
    return _bit_pair(symbols.real) * np.uint8(4) + _bit_pair(symbols.imag)


def _bit_pair(level: np.ndarray) -> np.ndarray:
    return (level > 0) * np.uint8(2) + (np.abs(level) < 2)


def bit_errors(sent: ArrayLike, decided: ArrayLike) -> np.ndarray:
    """The number of wrong bits in each symbol."""
    first, second = _labels("sent", sent), _labels("decided", decided)
    if first.shape != second.shape:
        raise ValueError(f"sent and decided must have the same shape, not {first.shape} and {second.shape}")
    return np.bitwise_count(first ^ second)


def bit_error_rate(sent: ArrayLike, decided: ArrayLike) -> float:
    """The share of wrong bits between two arrays of labels."""
    errors = bit_errors(sent, decided)
    return int(errors.sum()) / (BITS_PER_SYMBOL * errors.size)


def _labels(name: str, values: ArrayLike) -> np.ndarray:
    labels = np.asarray(values)
    if labels.dtype.kind not in "iu" or not labels.size or labels.min() < 0 or labels.max() > 15:
        raise ValueError(f"{name} must hold one or more labels, which are whole numbers from 0 to 15")
    return labels.astype(np.uint8, copy=False)


def q_factor_db(ber: ArrayLike) -> np.ndarray:
    """The Q-factor of a bit error rate, 20·log10(√2·erfcinv(2·BER)): infinite at 0, and −∞ from 0.5 up."""
    from scipy.special import erfcinv

    rates = np.asarray(ber)
    if rates.dtype.kind not in "iuf" or not ((rates >= 0) & (rates <= 1)).all():
        raise ValueError("ber must hold numbers from 0 to 1")
    with np.errstate(divide="ignore"):
        return 20 * np.log10(np.sqrt(2) * erfcinv(2 * np.minimum(rates, 0.5)))
