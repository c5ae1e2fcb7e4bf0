"""The link at symbol level: the residual dispersion, plus noise that stands in for propagation."""

import math

import numpy as np

from cds_gym.checks import number, whole
from cds_gym.fiber import ofdm
from cds_gym.fiber.fields import disperse
from cds_gym.fiber.link import MAX_GUARD_SAMPLES, Link
from cds_gym.fiber.qam import SYMBOL_ENERGY

REFERENCE_GBPS = 208.0
_CHUNK_SAMPLES = 1 << 15  # what stays in the processor's cache


def dispersion_memory(link: Link, rate_gbps: float) -> float:
    """The `memory` of a link at a rate: residual_km·(rate_gbps/208)², in km of the default fibre."""
    return (
        link.residual_km * link.beta2_ps2_per_km / Link.beta2_ps2_per_km * (rate_gbps / REFERENCE_GBPS) ** 2
    )


def transmit_symbol_level(
    noise: float, memory: float, frames: int, rng: np.random.Generator, guard_samples: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Labels and equalised symbols, [frames, 126] each, as `transmit` gives them but with no propagation.

    `noise` is the 1/SNR that propagation gives with exact compensation, and `memory` is
    residual_km·(rate_gbps/208)² for the default fibre (see `dispersion_memory`).
    """
    noise, memory = number("noise", noise, 0, 1e6), number("memory", memory, -1e5, 1e5)
    frames = whole("frames", frames, 1, ofdm.MAX_FRAMES)
    guard = whole("guard_samples", guard_samples, 0, MAX_GUARD_SAMPLES)
    spread = Link.beta2_ps2_per_km * 1e-24 * memory * ofdm.sample_rate_hz(REFERENCE_GBPS, guard) ** 2
    samples = ofdm.block_samples(spread, 16 * ofdm.FFT_SIZE)
    per_block = samples // (ofdm.FFT_SIZE + guard)
    per_chunk = per_block * max(1, _CHUNK_SAMPLES // samples)
    equaliser = 1 / ofdm.linear_gains(spread, guard)

    sent = np.empty((frames, len(ofdm.SUBCARRIERS)), np.uint8)
    received = np.empty(sent.shape, np.complex64)
    for start in range(0, frames, per_chunk):
        count = min(per_chunk, frames - start)
        labels, blocks = ofdm.random_blocks(-(-count // per_block), samples, guard, rng)
        symbols = ofdm.demodulate(disperse(blocks, spread), guard)[:count]
        draws = rng.standard_normal((count, 2 * sent.shape[1]), np.float32).view(np.complex64)
        symbols += draws * math.sqrt(noise * SYMBOL_ENERGY / 2)
        sent[start : start + count], received[start : start + count] = labels[:count], symbols * equaliser
    return sent, received
