"""Estimates with 95% bootstrap intervals."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

RESAMPLES = 2000


@dataclass(frozen=True)
class Interval:
    """An estimate and its 95% interval. The ends are NaN where there were too few values to give them."""

    estimate: float
    low: float = math.nan
    high: float = math.nan

    def __format__(self, spec: str) -> str:
        if math.isnan(self.low):
            return format(self.estimate, spec)
        return f"{self.estimate:{spec}} [{self.low:{spec}}, {self.high:{spec}}]"


def iqm(values: ArrayLike, axis: int = -1) -> np.ndarray:
    """The interquartile mean: the mean without the lowest and highest quarter, rounded down."""
    return stats.trim_mean(values, 0.25, axis=axis)


def interval(values: ArrayLike, statistic: Callable[..., np.ndarray] = np.mean) -> Interval:
    """`statistic(values, axis=...)` of independent values, with its percentile bootstrap interval."""
    values = np.asarray(values, float).ravel()
    return _bootstrap([values], lambda rows, axis: statistic(rows, axis=axis))


def ratio_interval(numerators: ArrayLike, denominators: ArrayLike) -> Interval:
    """A sum over a sum, such as return over oracle return, with the pairs resampled together."""
    pairs = [np.asarray(values, float).ravel() for values in (numerators, denominators)]
    return _bootstrap(pairs, lambda top, bottom, axis: top.sum(axis) / bottom.sum(axis))


def paired_difference(first: ArrayLike, second: ArrayLike) -> Interval:
    """The mean of `first` less that of `second`, two agents' scores on the same episodes.

    Each is [episodes] or [seeds, episodes]. Episodes are resampled in pairs and each agent's seeds on their
    own, so the interval covers both the luck of the episodes and the luck of training.
    """
    first, second = np.atleast_2d(np.asarray(first, float)), np.atleast_2d(np.asarray(second, float))
    episodes = first.shape[1]
    if episodes != second.shape[1]:
        raise ValueError(f"paired scores need the same episodes, not {episodes} and {second.shape[1]}")
    estimate = float(first.mean() - second.mean())
    if episodes < 2:
        return Interval(estimate)
    rng = np.random.default_rng(0)

    def weights(count: int) -> np.ndarray:
        return rng.multinomial(count, np.full(count, 1 / count), RESAMPLES) / count

    gaps = weights(len(first)) @ first - weights(len(second)) @ second
    low, high = np.quantile((gaps * weights(episodes)).sum(axis=1), [0.025, 0.975])
    return Interval(estimate, float(low), float(high))


def _bootstrap(samples: list[np.ndarray], statistic: Callable[..., np.ndarray]) -> Interval:
    if samples[0].size == 0:
        return Interval(math.nan)
    estimate = float(statistic(*samples, axis=-1))
    if samples[0].size < 2 or not math.isfinite(estimate):
        return Interval(estimate)
    ends = stats.bootstrap(
        samples,
        statistic,
        paired=True,
        vectorized=True,
        n_resamples=RESAMPLES,
        batch=max(1, 2**22 // samples[0].size),
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return Interval(estimate, float(ends.low), float(ends.high))
