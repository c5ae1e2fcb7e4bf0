"""Perceptors on the fibre link's frames of 126 symbols."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from cds_experiments.bench.timing import Row, measure
from cds_gym.fiber import Link, transmit, transmit_symbol_level
from cds_gym.perception import GridPerceptor, SequencePerceptor, VoronoiPerceptor


def cases(quick: bool) -> Iterator[Row]:
    """The two targets, then fitting and deciding for each perceptor."""
    sent, received = transmit_symbol_level(0.015, 18, 1024 if quick else 56_000, np.random.default_rng(0))
    half = len(sent) // 2
    labelled, others = (received[half:], sent[half:]), received[:half]

    for frames in (512,) if quick else (512, 5120):
        propagation = {"propagation": partial(transmit, Link(), frames=frames)}
        for focus in (1,) if quick or frames > 512 else (1, 2, 3, 4):
            model, block = SequencePerceptor(focus).fit(*labelled), others[:frames]
            case = f"sequence {focus}: posteriors of {frames:,} frames"
            row = measure(case, partial(model.predict_proba, block), block.size, "ns/symbol", propagation)
            yield row.at_least(5) if focus == 1 else row

    grid = GridPerceptor(1).fit(*labelled)
    table = np.random.default_rng(0).integers(16, size=grid.cells(1), dtype=np.uint8)
    plain = {"NumPy look-up": partial(plain_look_up, table, others)}
    case = f"grid 1: decide {half:,} frames"
    row = measure(case, partial(grid.predict, others), others.size, "ns/symbol", plain)
    yield row if quick else row.at_least(2)

    kinds = {"grid": GridPerceptor, "sequence": SequencePerceptor, "voronoi": VoronoiPerceptor}
    for name, focus in (("grid", 1), ("sequence", 1), ("sequence", 4), ("voronoi", 1)):
        for frames in (16,) if quick else (16, 512, 5120):
            perceptor, block = kinds[name](focus), others[:frames]
            fit = partial(perceptor.fit, *(part[:frames] for part in labelled))
            for verb, call in (("fit", fit), ("decide", partial(perceptor.decide, block))):
                yield measure(f"{name} {focus}: {verb} {frames:,} frames", call, block.size, "ns/symbol")


def plain_look_up(table: np.ndarray, received: np.ndarray) -> np.ndarray:
    """The paper's decision in plain NumPy: 60 × 60 cells for a sample, and 12 × 12 for the one before."""

    def cells(samples: np.ndarray, bins: int) -> np.ndarray:
        x, y = (
            np.clip((part + 6) * (bins / 12), 0, bins - 1).astype(np.int32)
            for part in (samples.real, samples.imag)
        )
        return x * bins + y

    return table[cells(received[:, 1:], 60) * 144 + cells(received[:, :-1], 12)]
