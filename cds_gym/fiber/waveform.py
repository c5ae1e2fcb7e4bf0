"""Frames sent over the link by real propagation."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from cds_gym._support.checks import one_of, whole
from cds_gym._support.threads import thread_map
from cds_gym.fiber import ofdm
from cds_gym.fiber.link import Link, check_link, watts
from cds_gym.fiber.solver.batches import MAX_SAMPLES
from cds_gym.fiber.solver.fields import disperse
from cds_gym.fiber.solver.propagation import MAX_STEPS, backpropagate, choose_steps, propagate

BLOCK_SAMPLES = 128 * ofdm.FFT_SIZE
_PROBE_SAMPLES = 16 * ofdm.FFT_SIZE
_DATA_STREAM, _EQUALISER_STREAM, _PROBE_STREAM = range(3)


def transmit(
    link: Link,
    rate_gbps: float = 208,
    power_dbm: float = -1,
    frames: int = 1024,
    seed: int = 0,
    *,
    amplifier_noise: bool = True,
    backpropagation_steps: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Send fresh data: its labels 0..15, and the equalised symbols on the ±1, ±3 grid, [frames, 126] each.

    Blocks of 128 frames are propagated on all cores, each from its own stream of `seed`, so a shorter run
    is the start of a longer one. The equaliser is fitted on a block that no seed gives. With
    `backpropagation_steps` for each span, backpropagation replaces the receiver's dispersion filter;
    the link's `residual_km` is left in either case.
    """
    check_link(link)
    frames, seed = whole("frames", frames, 1, ofdm.MAX_FRAMES), whole("seed", seed, 0, 2**128)
    one_of("amplifier_noise", amplifier_noise, (True, False))
    if backpropagation_steps is not None:
        whole("backpropagation_steps", backpropagation_steps, 1, MAX_STEPS)
    clock = ofdm.sample_rate_hz(rate_gbps, link.guard_samples)
    chain = _Chain(link, clock, watts(power_dbm), amplifier_noise, backpropagation_steps)
    per_block = chain.samples // (ofdm.FFT_SIZE + link.guard_samples)
    equaliser = _equaliser(chain)
    sent = np.empty((frames, len(ofdm.SUBCARRIERS)), np.uint8)
    received = np.empty(sent.shape, np.complex64)

    def run(start: int) -> None:
        labels, symbols = chain.block(seed, _DATA_STREAM, start)
        sent[start : start + per_block] = labels[: frames - start]
        received[start : start + per_block] = symbols[: frames - start] * equaliser

    thread_map(run, range(0, frames, per_block))
    return sent, received


def link_steps(link: Link, rate_gbps: float, power_dbm: float) -> int:
    """The steps for each span that `transmit` takes: as few as keep the waveform's error under −40 dB."""
    check_link(link)
    return _Chain(link, ofdm.sample_rate_hz(rate_gbps, link.guard_samples), watts(power_dbm)).steps


@dataclass(frozen=True)
class _Chain:
    """Transmitter, fibre and receiver, up to the equaliser."""

    link: Link
    clock_hz: float
    power_w: float
    amplifier_noise: bool = True
    backpropagation_steps: int | None = None

    def spread(self, km: float) -> float:
        return self.link.beta2_s2_per_km * km * self.clock_hz**2

    @property
    def samples(self) -> int:
        longest_km = max(self.link.length_km, self.link.residual_km)
        samples = ofdm.block_samples(self.spread(longest_km) / 2, BLOCK_SAMPLES)
        if samples > MAX_SAMPLES:
            raise ValueError(
                f"the dispersion needs blocks of {samples:,} samples and {MAX_SAMPLES:,} are allowed: "
                "lower rate_gbps or shorten the link"
            )
        return samples

    @property
    def steps(self) -> int:
        fibre = replace(self.link, residual_km=0.0, noise_figure_db=0.0)  # neither bears on the steps
        return _steps(fibre, self.clock_hz, self.power_w)

    def block(self, seed: int, *stream: int) -> tuple[np.ndarray, np.ndarray]:
        link, amplitude = self.link, math.sqrt(self.power_w)
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=stream))
        sent, field = ofdm.random_blocks(1, self.samples, link.guard_samples, rng)
        field = propagate(
            field * amplitude, self.clock_hz, link, self.steps, rng if self.amplifier_noise else None
        )
        if self.backpropagation_steps is None:
            field = disperse(field, self.spread(link.residual_km - link.length_km))
        else:
            field = backpropagate(field, self.clock_hz, link, self.backpropagation_steps)
            field = disperse(field, self.spread(link.residual_km))
        return sent, ofdm.demodulate(field, link.guard_samples) / amplitude


@lru_cache(maxsize=4096)
def _steps(link: Link, clock_hz: float, power_w: float) -> int:
    rng = np.random.default_rng(np.random.SeedSequence(0, spawn_key=[_PROBE_STREAM]))
    probe = ofdm.random_blocks(1, _PROBE_SAMPLES, link.guard_samples, rng)[1] * math.sqrt(power_w)
    return choose_steps(partial(propagate, probe, clock_hz, link), bisections=3)


@lru_cache(maxsize=4096)
def _equaliser(chain: _Chain) -> np.ndarray:
    linear = ofdm.linear_gains(chain.spread(chain.link.residual_km), chain.link.guard_samples)
    return 1 / ofdm.fit_gains(*chain.block(0, _EQUALISER_STREAM), linear)
