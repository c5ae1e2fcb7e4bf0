"""Channels sent over a link by the split-step solver."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cds_gym._support.checks import whole
from cds_gym.fiber.link import Link, Span, spans_of
from cds_gym.fiber.solver.batches import MAX_SAMPLES
from cds_gym.fiber.solver.propagation import MAX_STEPS, choose_steps, propagate
from cds_gym.wdm.channels import WDMChannel, band_thz, checked_channels
from cds_gym.wdm.receiver import CoherentReceiver, Reception
from cds_gym.wdm.transmitter import LEAST_SYMBOLS, Signal, modulate

_PROBE_SYMBOLS = 512
_LEAST_STEPS = 63  # well past useful depths of backpropagation, which would undo a coarse solution too well


def simulate(
    link: Link | Sequence[Span],
    channels: Sequence[WDMChannel],
    receiver: CoherentReceiver | None = None,
    symbols: int = 8192,
    seed: int = 0,
    *,
    steps_per_span: int | None = None,
    sample_rate_hz: float | None = None,
    amplifier_noise: bool = True,
    device: str | None = None,
) -> list[Reception]:
    """`send`, and then receive every channel."""
    if not isinstance(receiver, CoherentReceiver | None):
        raise ValueError(f"receiver must be a cds_gym.wdm.CoherentReceiver, not {receiver!r:.60}")
    signal = send(
        link,
        channels,
        symbols,
        seed,
        steps_per_span=steps_per_span,
        sample_rate_hz=sample_rate_hz,
        amplifier_noise=amplifier_noise,
        device=device,
    )
    return (receiver or CoherentReceiver()).receive(signal, link, seed)


def send(
    link: Link | Sequence[Span],
    channels: Sequence[WDMChannel],
    symbols: int = 8192,
    seed: int = 0,
    *,
    steps_per_span: int | None = None,
    sample_rate_hz: float | None = None,
    amplifier_noise: bool = True,
    device: str | None = None,
) -> Signal:
    """Fresh data on every channel, after the link's last amplifier.

    The slowest channel carries `symbols` or more in each polarisation. The period is at least twice as long
    as the band's edges walk off, so that no symbol meets another twice. Steps are chosen on a short period.
    """
    channels, rng = checked_channels(channels), np.random.default_rng(whole("seed", seed, 0, 2**128))
    if steps_per_span is not None:
        whole("steps_per_span", steps_per_span, 1, MAX_STEPS)
    carrier_thz, width_thz = band_thz(channels)
    spans = [span.at(carrier_thz) for span in spans_of(link)]
    dispersion_ps2 = np.ptp(np.cumsum([0, *(span.beta2_ps2_per_km * span.length_km for span in spans)]))
    walk_off = 2 * math.pi * width_thz * dispersion_ps2 * min(each.symbol_rate_gbd for each in channels) / 1e3
    symbols = max(whole("symbols", symbols, LEAST_SYMBOLS, MAX_SAMPLES), math.ceil(2 * walk_off))
    signal = modulate(channels, rng, min(symbols, MAX_SAMPLES), sample_rate_hz)
    solve = partial(propagate, link=spans, polarizations=2, device=device)
    if steps_per_span is None:
        probe = modulate(channels, np.random.default_rng(0), min(symbols, _PROBE_SYMBOLS), sample_rate_hz)

        def received(steps: int) -> np.ndarray:
            """Judged by its symbols, a field needs no more steps for errors that no receiver lets in."""
            field = solve(probe.field, probe.sample_rate_hz, steps_per_span=steps)
            found = CoherentReceiver().receive(replace(probe, field=field), spans)
            return np.concatenate([each.received for each in found], axis=1)

        steps_per_span = max(choose_steps(received, bisections=1), _LEAST_STEPS)
    noise = rng if amplifier_noise else None
    field = solve(signal.field, signal.sample_rate_hz, steps_per_span=steps_per_span, rng=noise)
    return replace(signal, field=field)
