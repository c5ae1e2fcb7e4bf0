"""Taguchi's method: orthogonal arrays, signal-to-noise ratios, main effects and desirability."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pydoe
from numpy.typing import ArrayLike

from cds_gym._support.checks import one_of

MAX_TRIALS = 4096


def signal_to_noise(values: ArrayLike, goal: str = "larger") -> float:
    """Taguchi's signal-to-noise ratio of one trial's replicates, in dB. Higher is better for every goal.

    "smaller" is −10 log10 mean(y²), "larger" is −10 log10 mean(1 / y²), and "nominal" is
    10 log10(mean² / sample variance). A perfect trial gives infinity.
    """
    one_of("goal", goal, ("larger", "smaller", "nominal"))
    values = _numbers("values", values, at_least=2 if goal == "nominal" else 1)
    if goal == "larger" and values.min() <= 0:
        raise ValueError(f"goal 'larger' needs values above 0, not {values.min():g}")
    if goal == "smaller" and values.min() < 0:
        raise ValueError(f"goal 'smaller' needs values of 0 or more, not {values.min():g}")
    if not values.any():
        if goal == "nominal":
            raise ValueError("goal 'nominal' needs values that are not all 0")
        return math.inf
    # Values are taken relative to the one that dominates the sum, so that no square overflows.
    scale = values.min() if goal == "larger" else np.abs(values).max()
    with np.errstate(divide="ignore"):
        if goal == "larger":
            return float(20 * np.log10(scale) - 10 * np.log10(np.mean((scale / values) ** 2)))
        if goal == "smaller":
            return float(-20 * np.log10(scale) - 10 * np.log10(np.mean((values / scale) ** 2)))
        return float(10 * np.log10(np.mean(values / scale) ** 2 / np.var(values / scale, ddof=1)))


def figure_of_merit(metrics: ArrayLike) -> float:
    """Merrill's figure of merit of a Kiviat chart, from 0 to 100.

    The metrics lie from 0 to 100 and alternate round the chart, starting with a higher-is-better one.
    """
    metrics = _numbers("metrics", metrics, at_least=2)
    if len(metrics) % 2 or metrics.min() < 0 or metrics.max() > 100:
        raise ValueError(f"metrics must be an even count of numbers from 0 to 100, not {metrics.tolist()}")
    higher, lower = metrics[0::2], metrics[1::2]
    return math.sqrt(np.sum((higher + np.roll(higher, -1)) * (100 - lower)) / len(metrics))


def _numbers(name: str, values: ArrayLike, at_least: int) -> np.ndarray:
    array = np.asarray(values)
    if (
        array.dtype.kind not in "iuf"
        or array.ndim != 1
        or len(array) < at_least
        or not np.isfinite(array).all()
    ):
        shown = " ".join(repr(values).split())[:80]
        raise ValueError(f"{name} must be a flat sequence of {at_least} or more finite numbers, not {shown}")
    return array.astype(float)


def full_factorial(level_counts: Sequence[int]) -> np.ndarray:
    """Every combination of levels, as [trials, factors]."""
    if (trials := math.prod(level_counts)) > MAX_TRIALS:
        raise ValueError(f"all combinations make {trials:,} trials; the limit is {MAX_TRIALS:,}")
    return np.array(list(itertools.product(*map(range, level_counts))))


def orthogonal_array(level_counts: Sequence[int]) -> tuple[str, np.ndarray]:
    """The name and the levels, [trials, factors], of the smallest array with a column for each factor.

    Where trying every combination takes no more trials than that array, it is the design.
    """
    arrays = {name: np.asarray(pydoe.get_orthogonal_array(name)) for name in pydoe.list_orthogonal_arrays()}
    for name, array in sorted(arrays.items(), key=lambda item: len(item[1])):
        free = {count: iter(np.flatnonzero(array.max(axis=0) + 1 == count)) for count in level_counts}
        columns = [int(next(free[count], -1)) for count in level_counts]
        if -1 not in columns:
            if math.prod(level_counts) <= len(array):
                return "full factorial", full_factorial(level_counts)
            return name, array[:, columns]
    raise ValueError(
        f"no orthogonal array fits factors with {', '.join(map(str, level_counts))} levels; the arrays, as "
        f"L<trials>(<levels>^<factors>), are {', '.join(arrays)}; or try every combination with --full"
    )


@dataclass(frozen=True)
class Additive:
    """A response as its grand mean plus a main effect for each factor. It knows no interactions."""

    grand_mean: float
    effects: list[np.ndarray]  # for each factor and level, the mean response less the grand mean

    @classmethod
    def fit(cls, design: np.ndarray, responses: np.ndarray) -> "Additive":
        """The least-squares fit to one response for each trial of an orthogonal `design`."""
        mean = float(responses.mean())
        return cls(mean, [np.bincount(levels, responses - mean) / np.bincount(levels) for levels in design.T])

    def predict(self, levels: Sequence[int]) -> float:
        """The response at one level of each factor."""
        return self.grand_mean + sum(float(effect[i]) for effect, i in zip(self.effects, levels, strict=True))

    def desirability(self, response: float, larger: bool = True) -> float:
        """A straight line from 0 at the worst prediction to 1 at the best, and level beyond them."""
        low, high = (self.grand_mean + sum(map(end, self.effects)) for end in (min, max))
        if math.isclose(low, high, rel_tol=1e-12):
            return 1.0
        return float(np.clip((response - low if larger else high - response) / (high - low), 0, 1))


class Study:
    """The analysis of `responses`, [trials, replicates], measured at the rows of an orthogonal `design`.

    The ratios are defined for positive responses. If one is not, they are taken of each response's height
    over `floor`, which lies as far under the lowest response as the highest lies over it.
    """

    def __init__(self, design: np.ndarray, responses: ArrayLike, goal: str = "larger") -> None:
        one_of("goal", goal, ("larger", "smaller"))
        self.design, self.responses, self.goal = design, np.asarray(responses, float), goal
        if self.responses.ndim != 2 or len(self.responses) != len(design):
            raise ValueError(
                f"responses must be [{len(design)} trials, replicates], not {self.responses.shape}"
            )
        lowest = _numbers("responses", self.responses.ravel(), at_least=1).min()
        self.floor = 0.0 if lowest > 0 else float(lowest - (np.ptp(self.responses) or 1))
        self.means = self.responses.mean(axis=1)
        self.ratios_db = np.array([self.ratio_db(trial) for trial in self.responses])
        self.mean_model = Additive.fit(design, self.means)
        self.ratio_model = Additive.fit(design, self.ratios_db)

    def ratio_db(self, replicates: np.ndarray) -> float:
        """The signal-to-noise ratio of any replicates on this study's scale; NaN if one is off that scale."""
        heights = replicates - self.floor
        return signal_to_noise(heights, self.goal) if heights.min() > 0 else math.nan

    def desirability(self, mean: float, ratio_db: float) -> float:
        """The geometric mean of the desirabilities of a mean and a signal-to-noise ratio."""
        of_mean = self.mean_model.desirability(mean, self.goal == "larger")
        return math.sqrt(of_mean * self.ratio_model.desirability(ratio_db))

    def measure(self, replicates: np.ndarray) -> tuple[float, float, float]:
        """The mean, signal-to-noise ratio and desirability that some replicates show."""
        mean, ratio_db = float(replicates.mean()), self.ratio_db(replicates)
        return mean, ratio_db, self.desirability(mean, ratio_db)

    def predict(self, levels: Sequence[int]) -> tuple[float, float, float]:
        """The mean, signal-to-noise ratio and desirability that the main effects predict."""
        mean, ratio_db = self.mean_model.predict(levels), self.ratio_model.predict(levels)
        return mean, ratio_db, self.desirability(mean, ratio_db)

    def predicted_best(self) -> tuple[int, ...]:
        """Of all combinations of levels, the one with the highest predicted desirability."""
        # There may be 3^40 of them, so grow them factor by factor and drop any that another beats twice.
        sign = 1 if self.goal == "larger" else -1
        front: list[tuple[float, float, tuple[int, ...]]] = [(0.0, 0.0, ())]
        for means, ratios in zip(self.mean_model.effects, self.ratio_model.effects, strict=True):
            grown = [
                (mean + sign * means[level], ratio + ratios[level], (*levels, level))
                for mean, ratio, levels in front
                for level in range(len(means))
            ]
            front = []
            for option in sorted(grown, key=lambda option: option[:2], reverse=True):
                if not front or option[1] > front[-1][1]:
                    front.append(option)
        return max((levels for _, _, levels in front), key=lambda levels: self.predict(levels)[2])

    def best_trial(self) -> tuple[int, ...]:
        """The levels of the trial with the highest measured desirability."""
        return tuple(self.design[np.argmax([self.measure(trial)[2] for trial in self.responses])].tolist())
