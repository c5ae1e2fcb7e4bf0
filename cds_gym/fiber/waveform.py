"""Frames sent over the link by real propagation."""

import math
from functools import lru_cache

import numpy as np

from cds_gym.checks import whole
from cds_gym.fiber import ofdm
from cds_gym.fiber.link import Link, check_link, watts
from cds_gym.fiber.propagation import propagate
from cds_gym.threads import thread_map

BLOCK_SAMPLES = 128 * ofdm.FFT_SIZE


def transmit(link, rate_gbps=208, power_dbm=-1, frames=1024, seed=0):
    """Labels and equalised symbols, [frames, 126] each."""
    check_link(link)
    frames = whole("frames", frames, 1, ofdm.MAX_FRAMES)
    per_block = BLOCK_SAMPLES // (ofdm.FFT_SIZE + link.guard_samples)
    seeds = np.random.SeedSequence(seed).spawn(-(-frames // per_block))
    parts = thread_map(lambda s: _block(link, rate_gbps, power_dbm, s), seeds)
    sent, received = (np.concatenate(p)[:frames] for p in zip(*parts, strict=True))
    return sent, received / _gains(link, rate_gbps, power_dbm)


def _block(link, rate_gbps, power_dbm, seed):
    rng = np.random.default_rng(seed)
    clock, amplitude = ofdm.sample_rate_hz(rate_gbps, link.guard_samples), math.sqrt(watts(power_dbm))
    sent, field = ofdm.random_blocks(1, BLOCK_SAMPLES, link.guard_samples, rng)
    field = propagate(field * amplitude, clock, link, rng=rng) / amplitude
    field = ofdm.disperse(field, link.beta2_s2_per_km * (link.residual_km - link.length_km) * clock**2)
    return sent, ofdm.demodulate(field, link.guard_samples)


@lru_cache(maxsize=256)
def _gains(link, rate_gbps, power_dbm):
    spread = link.beta2_s2_per_km * link.residual_km * ofdm.sample_rate_hz(rate_gbps, link.guard_samples) ** 2
    return ofdm.fit_gains(
        *_block(link, rate_gbps, power_dbm, 0), ofdm.linear_gains(spread, link.guard_samples)
    )
