"""The link at symbol level: the residual dispersion, plus noise that stands in for propagation.

The amplifiers' noise is white and Gaussian. The Kerr effect's is not: it is weaker at the band's edges,
part of it is phase noise, and the strength of the rest wanders along the frame.
"""

import math

import numpy as np

from cds_gym.checks import number, whole
from cds_gym.fiber import ofdm
from cds_gym.fiber.fields import disperse
from cds_gym.fiber.gaussian import add_gaussian, random_keys
from cds_gym.fiber.link import MAX_GUARD_SAMPLES, Link
from cds_gym.fiber.qam import SYMBOL_ENERGY
from cds_gym.kernels import exp2, kernel

SYMBOL_LEVEL_VERSION = 1  # tables record it: raise it with any change to what this channel gives
REFERENCE_GBPS = 208.0

# The shape of the Kerr effect's noise. These match the moments of noise-free waveform residuals on the
# default link at 300 Gb/s, as tests/fiber/test_symbol_level.py checks; no error rate took part.
_PHASE_SHARE = 0.30
_PHASE_CORRELATION = 0.965  # between neighbouring subcarriers
_STRENGTH_SPREAD = 0.5  # of the natural logarithm of the rest's variance
_STRENGTH_CORRELATION = 0.93
_PROFILE = 1.1 + 0.2 * np.log(1 - (ofdm.SUBCARRIERS / 64.5) ** 2)
_PROFILE /= _PROFILE.mean()

_CHUNK_SAMPLES = 1 << 15  # what stays in the processor's cache


def dispersion_memory(link: Link, rate_gbps: float) -> float:
    """The `memory` of a link at a rate: residual_km·(rate_gbps/208)², in km of the default fibre."""
    equivalent_km = link.residual_km * link.beta2_ps2_per_km / Link.beta2_ps2_per_km
    return equivalent_km * (rate_gbps / REFERENCE_GBPS) ** 2


def transmit_symbol_level(
    noise: float,
    memory: float,
    frames: int,
    rng: np.random.Generator,
    guard_samples: int = 0,
    *,
    nonlinear_share: float = 1 / 3,
) -> tuple[np.ndarray, np.ndarray]:
    """Labels and equalised symbols, [frames, 126] each, as `transmit` gives them but with no propagation.

    `noise` is the 1/SNR that propagation gives with exact compensation, and `memory` is
    `dispersion_memory`. The Kerr effect makes `nonlinear_share` of the noise: a third at the best power.
    """
    noise, memory = number("noise", noise, 0, 1e6), number("memory", memory, -1e5, 1e5)
    frames = whole("frames", frames, 1, ofdm.MAX_FRAMES)
    guard = whole("guard_samples", guard_samples, 0, MAX_GUARD_SAMPLES)
    nonlinear = noise * number("nonlinear_share", nonlinear_share, 0, 1)
    spread = Link.beta2_ps2_per_km * 1e-24 * memory * ofdm.sample_rate_hz(REFERENCE_GBPS, guard) ** 2
    samples = ofdm.block_samples(spread, 16 * ofdm.FFT_SIZE)
    per_block = samples // (ofdm.FFT_SIZE + guard)
    per_chunk = per_block * max(1, _CHUNK_SAMPLES // samples)
    equaliser = 1 / ofdm.linear_gains(spread, guard)
    profile = (nonlinear * _PROFILE).astype(np.float32)

    starts = range(0, frames, per_chunk)
    keys = random_keys(rng, len(starts))
    sent = np.empty((frames, len(ofdm.SUBCARRIERS)), np.uint8)
    received = np.empty(sent.shape, np.complex64)
    for index, start in enumerate(starts):
        count = min(per_chunk, frames - start)
        labels, blocks = ofdm.random_blocks(-(-count // per_block), samples, guard, rng)
        symbols = ofdm.demodulate(disperse(blocks, spread), guard)[:count]
        normals = np.zeros((4, *symbols.shape), np.float32)
        add_gaussian(normals.reshape(1, -1), normals.size // 2, 1.0, keys[index : index + 1], 0)
        _add_noise(symbols, normals, np.float32(noise - nonlinear), profile)
        sent[start : start + count], received[start : start + count] = labels[:count], symbols * equaliser
    return sent, received


@kernel
def _add_noise(symbols: np.ndarray, normals: np.ndarray, amplifier: float, nonlinear: np.ndarray) -> None:
    """Add noise of these powers over the signal's. `normals` is [4, frames, subcarriers] and is used up."""
    f32 = np.float32
    phase_deviation = np.sqrt(f32(_PHASE_SHARE) * nonlinear)
    for frame in range(len(symbols)):
        phase, strength, row = normals[2, frame], normals[3, frame], symbols[frame].view(np.float32)
        for k in range(1, len(nonlinear)):
            phase[k] *= f32(math.sqrt(1 - _PHASE_CORRELATION**2))
            phase[k] += f32(_PHASE_CORRELATION) * phase[k - 1]
            strength[k] *= f32(math.sqrt(1 - _STRENGTH_CORRELATION**2))
            strength[k] += f32(_STRENGTH_CORRELATION) * strength[k - 1]
        for k in range(len(nonlinear)):
            factor = exp2((strength[k] - f32(_STRENGTH_SPREAD / 2)) * f32(_STRENGTH_SPREAD / math.log(2)))
            variance = amplifier + f32(1 - _PHASE_SHARE) * nonlinear[k] * factor
            deviation, turn = np.sqrt(f32(SYMBOL_ENERGY / 2) * variance), phase_deviation[k] * phase[k]
            real, imag = row[2 * k], row[2 * k + 1]
            row[2 * k] = real - turn * imag + deviation * normals[0, frame, k]
            row[2 * k + 1] = imag + turn * real + deviation * normals[1, frame, k]
