"""The Gaussian-noise model, and whole WDM simulations."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import numpy as np

from cds_experiments.bench import peers
from cds_experiments.bench.timing import Row, measure
from cds_gym.fiber import Format, Span, gmi
from cds_gym.wdm import CoherentReceiver, comb, gsnr_db, send


def cases(quick: bool) -> Iterator[Row]:
    """Nothing is kept between calls of the model."""
    spans, rng = [Span(70 + 5 * number) for number in range(6)], np.random.default_rng(0)
    problem = spans, 191.35 + 0.05 * np.arange(96), np.full(96, 32.0), np.zeros(96)
    gnpy = {"GNPy": peers.gnpy(*problem) if find_spec("gnpy") else None}
    yield measure("gsnr_db, 96 channels, 6 spans", partial(gsnr_db, *problem), 1, "µs", gnpy).at_least(100)
    if quick:
        return
    mixed = [replace(span, beta2_ps2_per_km=-17 - number) for number, span in enumerate(spans)], *problem[1:]
    gnpy = {"GNPy": peers.gnpy(*mixed) if find_spec("gnpy") else None}
    yield measure("the same over six kinds of fibre", partial(gsnr_db, *mixed), 1, "µs", gnpy)
    powers = rng.uniform(-2, 2, (10_000, 96))
    yield measure(
        "one kind, for 10,000 sets of powers", partial(gsnr_db, *problem[:3], powers), 10_000, "µs/set"
    )
    yield measure("1,000 channels", partial(gsnr_db, spans, 190 + 0.01 * np.arange(1000), 8, -6), 1, "ms")
    for format in map(Format, ("16qam", "256qam")):
        sent = format.draw(100_000, rng)
        received = format.symbols(sent) + 0.1 * Format("gaussian").draw(len(sent), rng)
        yield measure(f"gmi, {format.name}", partial(gmi, sent, received, format), len(sent), "ns/symbol")
    for count in (1, 5):
        sending = partial(send, [Span()] * 10, comb(count, power_dbm=2))
        yield measure(f"send {count} × 64 GBd over 10 spans", sending, 1, "s")
    signal = sending()
    for depth in (0, 4):
        yield measure(
            f"receive those at depth {depth}",
            partial(CoherentReceiver(depth).receive, signal, [Span()] * 10),
            1,
            "ms",
        )
