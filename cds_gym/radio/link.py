"""Bit error rates of Gray-coded modulations in Gaussian noise, before and after the convolutional code."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtrc, erfc

from cds_gym._support.checks import one_of
from cds_gym.radio.rules import BITS_PER_SYMBOL, CODES, MODULATIONS


def uncoded_ber(modulation: str, sinr_db: ArrayLike) -> np.ndarray:
    """The exact BER of nearest-point decisions. `sinr_db` is a symbol's energy over the noise density."""
    one_of("modulation", modulation, MODULATIONS)
    bits = BITS_PER_SYMBOL[MODULATIONS.index(modulation)]
    axes = min(bits, 2)
    levels = 2 ** (bits // axes)
    sinr = 10 ** (np.asarray(sinr_db, float) / 10)
    half_gap = np.sqrt(3 * sinr / (axes * (levels**2 - 1)))  # between levels, in units of √2 deviations

    # Each decision boundary that the noise crosses turns one more bit wrong, or one right again.
    gray = np.arange(levels) ^ (np.arange(levels) >> 1)
    wrong = np.bitwise_count(gray[:, None] ^ gray).astype(int)
    total = np.zeros_like(sinr)
    for boundary in range(1, levels):
        gained = wrong.diagonal(boundary).sum() - wrong.diagonal(boundary - 1)[:-1].sum()
        total += gained * erfc((2 * boundary - 1) * half_gap)
    return total / (levels * bits // axes)


def decoded_ber(code: str, channel_ber: ArrayLike) -> np.ndarray:
    """The BER after hard-decision Viterbi decoding of interleaved bits, from five terms of the union bound.

    The bound b grows without limit on a bad channel, so b / (1 + 2b) bends it towards a coin toss.
    """
    by_name = {known.name: known for known in CODES}
    one_of("code", code, by_name)
    channel_ber = np.asarray(channel_ber, float)
    if not by_name[code].spectrum:
        return channel_ber
    bound = np.zeros_like(channel_ber)
    for distance, weight in by_name[code].spectrum:
        # A wrong path wins if over half of the bits that differ are flipped, and every other time on a tie.
        wins = bdtrc(distance // 2, distance, channel_ber) + bdtrc((distance - 1) // 2, distance, channel_ber)
        bound += weight * wins / 2 / by_name[code].inputs
    return bound / (1 + 2 * bound)
