"""Held-out error of every receiver on both channels. Settings are chosen on validation frames alone."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cds_experiments.reproduce.scann.receivers import GRID, VORONOI, Candidate, candidates
from cds_experiments.runner.folder import piece
from cds_gym.fiber import Link, transmit
from cds_gym.ngnle import PRESETS
from cds_gym.ngnle.channel import FRAME_SYMBOLS

CHANNELS = ("volterra", "fibre")
FIBRE = {"rate_gbps": 280, "power_dbm": 0}
VALIDATION_SEED, TEST_SEED, TUNING_SEED, FIRST_REPEAT_SEED = 801, 802, 803, 810
Frames = tuple[np.ndarray, np.ndarray]


def draw(channel: str, frames: int, seed: int) -> Frames:
    """Received samples and their labels: `volterra` as it ships, or the default link by real propagation."""
    if channel == "fibre":
        return transmit(Link(), FIBRE["rate_gbps"], FIBRE["power_dbm"], frames, seed)[::-1]
    preset, rng = PRESETS[channel], np.random.default_rng(seed)
    sent = preset.draw(frames, rng)
    return preset(sent, 1.0, preset.nominal_noise, rng), sent


def error(receiver: Any, frames: Frames) -> float:
    """The share of wrong symbols."""
    return float(np.mean(receiver.predict(frames[0]) != frames[1]))


def best(sweep: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """For each value of `keys`, the row with the least validation error."""
    return sweep.loc[sweep.groupby(list(keys), sort=False)["validation error"].idxmin()]


@dataclass(frozen=True)
class ChannelStudy:
    """The measurements on one channel, kept in `folder`. Sizes are in frames."""

    folder: Path
    channel: str
    held_out: int

    @cached_property
    def validation(self) -> Frames:
        return draw(self.channel, self.held_out, VALIDATION_SEED)

    @cached_property
    def test(self) -> Frames:
        return draw(self.channel, self.held_out, TEST_SEED)

    def sweep(self, size: int) -> pd.DataFrame:
        """A row for each of `candidates`, all fitted on one training set."""
        tried = list(candidates(size * FRAME_SYMBOLS))

        def measure() -> dict[str, Any]:
            training = draw(self.channel, size, TUNING_SEED)
            fitted = (candidate.make().fit(*training) for candidate in tried)
            return {"errors": [(error(each, self.validation), error(each, self.test)) for each in fitted]}

        frame = pd.DataFrame(tried).drop(columns="make")
        frame.insert(0, "channel", self.channel)
        frame.insert(1, "symbols", size * FRAME_SYMBOLS)
        errors = piece(self.folder, f"{self.channel}-{size}", measure)["errors"]
        frame[["validation error", "test error"]] = errors
        return frame

    def duel(self, size: int, focus: int, repeats: int) -> dict[str, Any]:
        """The best grid and the best Voronoi perceptor with a tenth of its cells, on fresh training sets.

        Both may use any focus up to `focus`. If a tenth is fewer cells than were tried, the fewest stand in.
        """
        sweep, tried = self.sweep(size), list(candidates(size * FRAME_SYMBOLS))
        grids, voronois = (sweep[(sweep.method == name) & (sweep.focus <= focus)] for name in (GRID, VORONOI))
        grid: Candidate = tried[grids["validation error"].idxmin()]
        small = voronois[voronois.cells <= max(grid.cells // 10, voronois.cells.min())]
        voronoi: Candidate = tried[small["validation error"].idxmin()]

        def measure() -> dict[str, Any]:
            sets = (draw(self.channel, size, FIRST_REPEAT_SEED + repeat) for repeat in range(repeats))
            return {"errors": [[error(c.make().fit(*s), self.test) for c in (grid, voronoi)] for s in sets]}

        errors = piece(self.folder, f"{self.channel}-{size}-focus-{focus}", measure)["errors"]
        return {
            "channel": self.channel,
            "symbols": size * FRAME_SYMBOLS,
            "focus up to": focus,
            "grid": grid.setting,
            "grid cells": grid.cells,
            "grid error": errors[:, 0].mean(),
            "Voronoi focus": voronoi.focus,
            "Voronoi cells": voronoi.cells,
            "Voronoi error": errors[:, 1].mean(),
            "ratio": errors[:, 1].sum() / errors[:, 0].sum(),
            "worst ratio": (errors[:, 1] / errors[:, 0]).max(),
        }
