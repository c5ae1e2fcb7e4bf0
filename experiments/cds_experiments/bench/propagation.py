"""Propagation with amplifier noise, against peers on the same samples, steps and cores."""

import math
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np

from cds_experiments.bench import peers
from cds_experiments.bench.timing import Call, Row, measure
from cds_gym.fiber import Link, ofdm, propagate, transmit, transmit_symbol_level
from cds_gym.fiber.link import watts
from cds_gym.fiber.waveform import BLOCK_SAMPLES, link_steps

RATE_GBPS, POWER_DBM = 208, -1
# Samples times spans. Larger fields cross fewer spans, or the peers would take minutes.
_BLOCKS_WORK, _FIELD_WORK = 4 * BLOCK_SAMPLES * Link.spans, 1 << 18
_OTHER_LENGTHS = (4_100, 10_007, 34_816, 100_000)  # just past a power of two, prime, guarded frames, round


def cases(quick: bool) -> Iterator[Row]:
    """The link's blocks, single fields, the GPU, and the whole chain."""
    import torch

    for blocks in () if quick else (4, 40):
        yield _against_peers(f"{blocks} of the link's blocks", blocks, BLOCK_SAMPLES, _BLOCKS_WORK).at_least(
            30
        )
    if not quick:
        # The targets are against the peers as they ship. This is the ratio core for core.
        yield _against_peers(
            "4 blocks, OptiCommPy on our threads", 4, BLOCK_SAMPLES, _BLOCKS_WORK, threaded=True
        )
    for power in (12,) if quick else range(12, 21):
        yield _against_peers(f"one field of {1 << power:,}", 1, 1 << power).at_least(10)
    for samples in _OTHER_LENGTHS[: 1 if quick else None]:
        yield _against_peers(f"one field of {samples:,}", 1, samples).at_least(4)
    if torch.cuda.is_available():
        yield _against_peers("128 blocks on the GPU", 128, BLOCK_SAMPLES, 32 * _BLOCKS_WORK, "cuda")
    else:
        yield Row("on the GPU: none found, so unmeasured", math.nan, "")

    steps, rng = link_steps(Link(), RATE_GBPS, POWER_DBM), np.random.default_rng(0)
    for frames in (16,) if quick else (16, 512, 5120):
        send = partial(transmit, Link(), RATE_GBPS, POWER_DBM, frames)
        for name, call in {
            "transmit": send,
            "transmit and backpropagate": partial(send, backpropagation_steps=steps),
            "transmit_symbol_level": partial(transmit_symbol_level, 0.015, 18, frames, rng),
        }.items():
            yield measure(f"{name}, {frames:,} frames", call, frames, "µs/frame")


def _against_peers(
    name: str,
    count: int,
    samples: int,
    work: int = _FIELD_WORK,
    device: str | None = None,
    threaded: bool = False,
) -> Row:
    """Our filters are cached after the first call, as they are in any run of more than one block."""
    rng, clock = np.random.default_rng(0), ofdm.sample_rate_hz(RATE_GBPS)
    field = ofdm.random_blocks(count, samples, 0, rng)[1] * math.sqrt(watts(POWER_DBM))
    link = Link(spans=min(max(work // field.size, 1), Link.spans))
    steps = link_steps(Link(), RATE_GBPS, POWER_DBM)
    problem = (field, clock, link, steps)
    others: dict[str, Call | None] = {}
    if device is None:
        others["OptiCommPy"] = peers.opticommpy(*problem, threaded=threaded) if find_spec("optic") else None
    if not threaded:
        others["Sionna"] = peers.sionna(*problem, device=device or "cpu") if find_spec("sionna") else None
    ours = partial(propagate, *problem, rng, device=device)
    case = f"{name}, {link.spans} × {steps} steps"
    return measure(case, ours, field.size * link.spans * steps, "ns/sample/step", others)
