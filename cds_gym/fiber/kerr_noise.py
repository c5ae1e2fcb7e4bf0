"""A statistical stand-in for the noise of propagation, added to the subcarriers of received frames.

The amplifiers' noise is white and Gaussian. The Kerr effect's is not: it is weaker at the band's edges,
part of it turns the symbols, and its strength wanders across the band and from frame to frame.

The profile and the turn match waveform residuals on the default link. The strength matches their tails
after linear prediction from their neighbours, which is what a receiver with memory is left with.
tests/gym/fiber/test_symbol_level.py checks these moments; no constant is fitted to an error rate.
"""

import math

import numpy as np

from cds_gym._support.kernels import exp2, kernel
from cds_gym.fiber.ofdm import SUBCARRIERS
from cds_gym.fiber.qam import SYMBOL_ENERGY
from cds_gym.fiber.solver.gaussian import standard_normals

_TURN_SHARE = 0.30
_STRENGTH_SPREAD = 0.43  # of the natural logarithm of the noise's power
_CORRELATION = 0.97  # of the turn, and of the strength, between neighbouring subcarriers
_PROFILE = 1.1 + 0.2 * np.log(1 - (SUBCARRIERS / 64.5) ** 2)
_PROFILE /= _PROFILE.mean()

_F = np.float32


def add_noise(symbols: np.ndarray, amplifier: float, nonlinear: float, key: np.ndarray) -> None:
    """Add noise of these two powers over the signal's to `symbols`, from the stream `key` [1]."""
    normals = standard_normals(2 * symbols.size, key[0]).reshape(4, *symbols.shape)
    _disturb(symbols.view(np.float32), normals, _F(amplifier), (nonlinear * _PROFILE).astype(np.float32))


@kernel
def _disturb(parts: np.ndarray, normals: np.ndarray, amplifier: float, nonlinear: np.ndarray) -> None:
    kept, renewed = _F(_CORRELATION), _F(math.sqrt(1 - _CORRELATION**2))
    for frame in range(len(parts)):
        row, turns, strengths = parts[frame], normals[2, frame], normals[3, frame]
        turn, strength = turns[0], strengths[0]
        for k in range(1, len(nonlinear)):
            turn, strength = kept * turn + renewed * turns[k], kept * strength + renewed * strengths[k]
            turns[k], strengths[k] = turn, strength
        for k in range(len(nonlinear)):
            exponent = (strengths[k] - _F(_STRENGTH_SPREAD / 2)) * _F(_STRENGTH_SPREAD / math.log(2))
            power = nonlinear[k] * exp2(exponent)
            deviation = np.sqrt(_F(SYMBOL_ENERGY / 2) * (amplifier + _F(1 - _TURN_SHARE) * power))
            angle = np.sqrt(_F(_TURN_SHARE) * power) * turns[k]
            real, imag = row[2 * k], row[2 * k + 1]
            row[2 * k] = real - angle * imag + deviation * normals[0, frame, k]
            row[2 * k + 1] = imag + angle * real + deviation * normals[1, frame, k]
