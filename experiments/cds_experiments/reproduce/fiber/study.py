"""The measurements of the fibre reproduction. Each is made once, and kept so that a run can resume."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cds_experiments.analysis import Interval, interval
from cds_experiments.runner.folder import piece
from cds_gym._support.threads import thread_map
from cds_gym.control.measure import read
from cds_gym.control.setup import Block
from cds_gym.fiber import Link, best_power_dbm, bit_errors, nearest_symbol, transmit
from cds_gym.fiber.env import FiberChannel
from cds_gym.fiber.qam import BITS_PER_SYMBOL
from cds_gym.perception import GridPerceptor, Perceptor, SequencePerceptor

LINK = Link()
PERCEPTORS: dict[str, type[Perceptor]] = {"grid": GridPerceptor, "sequence": SequencePerceptor}
GROUPS = 40  # runs of frames that intervals rest on: errors come in bursts, so bits are not independent


@dataclass(frozen=True)
class Sizes:
    """Numbers of frames, and the launch powers of the sweeps in dB about the best one."""

    model: int = 100_000
    score: int = 28_000
    side_study: int = 8_000
    sweep: int = 1_024
    sweep_db: tuple[int, ...] = (-3, -2, -1, 0, 1, 2, 3)
    most_cycles: int = 30


FULL = Sizes()
QUICK = Sizes(model=2_560, score=640, side_study=640, sweep=128, sweep_db=(-2, 0, 2), most_cycles=16)


class Use(IntEnum):
    """What frames are for. Each use has seeds of its own, so no score rests on frames that trained it."""

    MODEL = 0
    SCORE = 1  # these steer the executive
    CONFIRM = 2  # and these score where it ended
    SWEEP = 3
    REMEDY = 4
    SEARCH = 5


class Model(NamedTuple):
    """Names a perceptor fitted on the first `frames` of a rate's modelling frames."""

    kind: str
    rate: float
    focus: int
    frames: int


def seed(rate_gbps: float, use: Use) -> int:
    """The seed of a rate's frames."""
    return int(rate_gbps) * len(Use) + use


def power_dbm(rate_gbps: float) -> float:
    """The launch power that the link runs at."""
    return float(best_power_dbm(LINK, rate_gbps))


def error_rates(sent: np.ndarray, decided: np.ndarray) -> np.ndarray:
    """The bit error rate of each of `GROUPS` runs of frames."""
    return bit_errors(sent, decided).reshape(GROUPS, -1).mean(axis=1) / BITS_PER_SYMBOL


def error_interval(errors: np.ndarray) -> Interval:
    """The mean of `error_rates`. It has no ends if so few runs hold an error that they would be too close."""
    return interval(errors) if np.count_nonzero(errors) >= GROUPS / 4 else Interval(errors.mean())


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    """The result, and the processor seconds of all threads together."""
    start = time.process_time()
    return work(), time.process_time() - start


class Measurements:
    """Frames, models and scores on the paper's link. Both perceptors share each rate's frames."""

    def __init__(self, folder: Path, sizes: Sizes, announce: Callable[[str], None]) -> None:
        self.folder, self.sizes, self._announce = folder, sizes, announce
        self._model_frames = lru_cache(8)(partial(self._frames, Use.MODEL))  # 113 MB each at full size
        self._other_frames = lru_cache(16)(self._frames)
        self._sweep_frames = cache(self._make_sweep_frames)
        self.fitted = cache(self._fitted)

    def keep(self, name: str, compute: Callable[[], dict[str, Any]]) -> dict[str, np.ndarray]:
        """The arrays that `compute` gives, made once."""
        self._announce(name)
        return piece(self.folder, name.replace(" ", "-"), compute)

    def model(self, kind: str, rate: float, focus: int) -> Model:
        """The name of a fully trained model."""
        return Model(kind, rate, focus, self.sizes.model)

    def score(self, model: Model | None, rate: float, use: Use = Use.SCORE) -> dict[str, np.ndarray]:
        """The `errors` and `seconds` of a model on held-out frames. None is the conventional receiver."""

        def compute() -> dict[str, Any]:
            decide, (sent, received) = self._decider(model), self._other_frames(use, rate, self.sizes.score)
            decide(received[:1])  # compiling is not the receiver's cost
            decided, seconds = timed(lambda: decide(received))
            return {"errors": error_rates(sent, decided), "seconds": seconds}

        return self.keep(f"{use.name.lower()} {_name(model)} at {rate:g}", compute)

    def reading(self, model: Model, rate: float) -> dict[str, np.ndarray]:
        """What the feedback channel carries from a model (a `Reading`), and the `seconds` that it took."""

        def compute() -> dict[str, Any]:
            perceptor, block = self.fitted(model)[0], self._other_frames(Use.SCORE, rate, self.sizes.score)
            reading, seconds = timed(lambda: read(FiberChannel(LINK.guard_samples), perceptor, block))
            return reading._asdict() | {"seconds": seconds}

        return self.keep(f"read {_name(model)} at {rate:g}", compute)

    def sweep(self, model: Model | None, rate: float) -> tuple[np.ndarray, np.ndarray]:
        """Launch powers in dBm, and the error rate at each of a model that was fitted at the best one."""

        def compute() -> dict[str, Any]:
            decide = self._decider(model)
            errors = [
                bit_errors(sent, decide(received)).mean() for sent, received in self._sweep_frames(rate)
            ]
            return {"errors": np.array(errors) / BITS_PER_SYMBOL}

        return self._sweep_powers(rate), self.keep(f"sweep {_name(model)} at {rate:g}", compute)["errors"]

    def _fitted(self, model: Model) -> tuple[Perceptor, float]:
        """The perceptor, and the seconds that fitting it took."""
        kind = PERCEPTORS[model.kind]

        def compute() -> dict[str, Any]:
            sent, received = self._model_frames(model.rate, model.frames)
            kind(model.focus).fit(received[:16], sent[:16])  # compiles
            perceptor, seconds = timed(lambda: kind(model.focus).fit(received, sent))
            return perceptor.arrays() | {"seconds": seconds}

        arrays = self.keep(f"model {_name(model)}", compute)
        return kind.from_arrays({"focus": model.focus}, arrays), float(arrays["seconds"])

    def _decider(self, model: Model | None) -> Callable[[np.ndarray], np.ndarray]:
        return nearest_symbol if model is None else self.fitted(model)[0].predict

    def _frames(self, use: Use, rate: float, count: int) -> Block:
        return transmit(LINK, rate, power_dbm(rate), count, seed(rate, use))

    def _sweep_powers(self, rate: float) -> np.ndarray:
        return round(power_dbm(rate)) + np.array(self.sizes.sweep_db)

    def _make_sweep_frames(self, rate: float) -> list[Block]:
        # Every rate and power sends the same data, so that chance does not reorder neighbouring curves.
        send = partial(transmit, LINK, rate, frames=self.sizes.sweep, seed=seed(0, Use.SWEEP))
        return thread_map(send, self._sweep_powers(rate))


def _name(model: Model | None) -> str:
    return "conventional" if model is None else f"{model.kind}{model.focus} of {model.rate:g}x{model.frames}"
