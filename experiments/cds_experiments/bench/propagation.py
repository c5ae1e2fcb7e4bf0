"""Propagation on the CPU with amplifier noise, against peers on the same samples and steps."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import numpy as np

from cds_experiments.bench import peers
from cds_experiments.bench.timing import Call, Row, measure
from cds_gym._support.threads import thread_count, work_alone
from cds_gym.fiber import Link, Span, ofdm, propagate, transmit, transmit_symbol_level
from cds_gym.fiber.link import watts
from cds_gym.fiber.waveform import BLOCK_SAMPLES, link_steps

RATE_GBPS, POWER_DBM = 208, -1
UNIT = "ns/sample/step"  # of each polarisation
# Spans and steps for each length. Longer fields take fewer, or the peers would need many minutes.
_LONG_FIELDS = {1 << 16: (4, 50), 1 << 18: (1, 50), 1 << 20: (1, 25), 1 << 22: (1, 16)}
_OTHER_LENGTHS = (4_096, 4_100, 10_007, 100_000)  # short, just past a power of two, prime, round


def cases(quick: bool) -> Iterator[Row]:
    """Batches, single fields, and the OFDM link's whole chain."""
    for samples in _OTHER_LENGTHS[: 1 if quick else None]:
        yield against_peers(1, 2, samples, 2, 25)[0]
    if not quick:
        yield from batches()
        for samples in _LONG_FIELDS:
            yield from long_field(samples)

    steps, rng = link_steps(Link(), RATE_GBPS, POWER_DBM), np.random.default_rng(0)
    for frames in (16,) if quick else (16, 512, 5120):
        send = partial(transmit, Link(), RATE_GBPS, POWER_DBM, frames)
        for name, call in {
            "transmit": send,
            "transmit and backpropagate": partial(send, backpropagation_steps=steps),
            "transmit_symbol_level": partial(transmit_symbol_level, 0.015, 18, frames, rng),
        }.items():
            yield measure(f"{name}, {frames:,} frames", call, frames, "µs/frame")


def batches() -> Iterator[Row]:
    """On all cores, and with every solver held to one."""
    import torch

    yield against_peers(4, 1, BLOCK_SAMPLES, 20, 17)[0].at_least(30)
    yield against_peers(4, 2, BLOCK_SAMPLES, 2, 50)[0].at_least(30)
    yield against_peers(32, 2, BLOCK_SAMPLES, 1, 25)[0].at_least(30)
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    with ThreadPoolExecutor(1, initializer=work_alone) as alone:
        row = alone.submit(against_peers, 4, 2, BLOCK_SAMPLES, 2, 50).result()[0]
    torch.set_num_threads(before)
    yield replace(row, case=f"{row.case}, core for core").at_least(25)


def long_field(samples: int) -> Iterator[Row]:
    """Against the peers, and against ourselves on one core."""
    spans, steps = _LONG_FIELDS[samples]
    row, ours = against_peers(1, 2, samples, spans, steps)
    yield row.at_least(20)
    with ThreadPoolExecutor(1, initializer=work_alone) as alone:
        one_core = {"one core": lambda: alone.submit(ours).result()}
        row = measure(
            f"the same on {thread_count()} cores", ours, 2 * samples * spans * steps, UNIT, one_core
        )
    yield row.at_least(1.6)


def against_peers(
    count: int, polarizations: int, samples: int, spans: int, steps: int, device: str | None = None
) -> tuple[Row, Call]:
    """The row, and our call. Its filters are cached after the first, as in any run of several blocks."""
    rng, clock = np.random.default_rng(0), ofdm.sample_rate_hz(RATE_GBPS)
    field = ofdm.random_blocks(count * polarizations, samples, 0, rng)[1] * math.sqrt(watts(POWER_DBM))
    problem = (field.reshape(count, polarizations, samples), clock, [Span()] * spans, steps)
    # On a GPU OptiCommPy takes one field at a time, and would need minutes for a batch.
    optic = find_spec("optic") and (not device or (count == 1 and find_spec("cupy")))
    others = {
        "OptiCommPy": peers.opticommpy(*problem, polarizations, device=device) if optic else None,
        "Sionna": peers.sionna(*problem, polarizations, device=device) if find_spec("sionna") else None,
    }
    ours = partial(propagate, *problem, rng, polarizations=polarizations, device=device)
    case = f"{count} × {polarizations} × {samples:,} samples, {spans} × {steps} steps"
    return measure(case, ours, field.size * spans * steps, UNIT, others), ours
