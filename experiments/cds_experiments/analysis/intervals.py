"""Means and paired differences with 95% intervals, over seeds and episodes as crossed sources of chance.

A score is the agent's mean, plus the luck of its seed, the luck of the episode, and a residual. The variance
of a mean is the sum of a part for each agent's seeds and a part for the episodes. The interval takes
Student's t, with Satterthwaite's degrees of freedom for that sum.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

LEVEL = 0.05  # the accepted chance of calling equal things different
_ROUNDING = 1e-12  # a difference this small beside the scores is no evidence


@dataclass(frozen=True)
class Interval:
    """An estimate and its 95% interval. The ends are NaN where there were too few values to give them."""

    estimate: float
    low: float = math.nan
    high: float = math.nan
    p_value: float = field(default=math.nan, compare=False, repr=False)  # two-sided, against zero

    def __neg__(self) -> "Interval":
        return Interval(-self.estimate, -self.high, -self.low, self.p_value)

    def __format__(self, spec: str) -> str:
        if math.isnan(self.low):
            return format(self.estimate, spec)
        return f"{self.estimate:{spec}} [{self.low:{spec}}, {self.high:{spec}}]"


def interval(scores: ArrayLike) -> Interval:
    """The mean of [seeds, episodes] scores, or of one row of independent values. One seed gives NaN ends."""
    return _mean_of_sum([_checked(scores)], claims=1)


def paired_difference(first: ArrayLike, second: ArrayLike, claims: int = 1) -> Interval:
    """The mean of `first` less that of `second`, two agents' scores on the same episodes.

    Each is [seeds, episodes], where one seed gives NaN ends, or [episodes] for an agent that does not depend
    on its seed. If the pair was picked from several for its lead, `claims` is their number, and the interval
    is widened to hold for all of them at once (Bonferroni).
    """
    first, second = _checked(first), _checked(second)
    if first.shape[-1] != second.shape[-1]:
        raise ValueError(
            f"paired scores need the same episodes, not {first.shape[-1]} and {second.shape[-1]}"
        )
    return _mean_of_sum([first, -second], claims)


def as_shares(numerators: ArrayLike, denominators: ArrayLike) -> np.ndarray:
    """Scores whose mean is a sum over a sum, and which vary as that ratio does (the delta method)."""
    top, bottom = np.broadcast_arrays(_checked(numerators), _checked(denominators))
    unit = bottom.mean() or math.nan
    ratio = top.mean() / unit
    return ratio + (top - ratio * bottom) / unit


def ratio_interval(numerators: ArrayLike, denominators: ArrayLike) -> Interval:
    """A sum over a sum, such as return over oracle return."""
    return interval(as_shares(numerators, denominators))


def _checked(scores: ArrayLike) -> np.ndarray:
    scores = np.asarray(scores, float)
    if scores.ndim not in (1, 2) or not scores.size:
        raise ValueError(f"scores must be [episodes] or [seeds, episodes], and not empty; got {scores.shape}")
    return scores


def _mean_of_sum(agents: list[np.ndarray], claims: int) -> Interval:
    """The sum of the agents' means. Their seeds are independent, and their episodes are shared."""
    estimate = sum(float(scores.mean()) for scores in agents)
    if not math.isfinite(estimate) or any(1 in scores.shape for scores in agents):
        return Interval(estimate)
    variances, freedoms = np.transpose(_variance_parts(agents))
    variance = variances.sum()
    freedom = 1 / np.sum((variances / variance) ** 2 / freedoms) if variance else math.inf
    rounding = _ROUNDING * max(np.abs(scores).max() for scores in agents)
    error = max(math.sqrt(variance), rounding)
    half_width = float(error * stdtrit(freedom, 1 - LEVEL / claims / 2))
    p_value = float(2 * stdtr(freedom, -abs(estimate) / error)) if error else 1.0
    return Interval(estimate, estimate - half_width, estimate + half_width, p_value)


def _variance_parts(agents: list[np.ndarray]) -> list[tuple[float, int]]:
    """Each source of chance's share of the estimate's variance, and its degrees of freedom."""
    episodes = agents[0].shape[-1]
    by_episode = np.sum([np.atleast_2d(scores).mean(axis=0) for scores in agents], axis=0)
    from_episodes, parts = by_episode.var(ddof=1) / episodes, []
    for scores in agents:
        if scores.ndim == 2:
            seeds, by_seed = len(scores), scores.mean(axis=1, keepdims=True)
            parts.append((by_seed.var(ddof=1) / seeds, seeds - 1))
            # The residuals are in both the seeds' part and the episodes', so take them out of one.
            residuals = scores - by_seed - scores.mean(axis=0) + scores.mean()
            from_episodes -= np.sum(residuals**2) / ((seeds - 1) * (episodes - 1)) / scores.size
    return [*parts, (max(from_episodes, 0.0), episodes - 1)]
