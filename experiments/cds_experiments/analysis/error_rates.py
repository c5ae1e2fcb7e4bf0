"""Error rates with 95% intervals that allow for errors in bursts."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaincinv

from cds_experiments.analysis.intervals import LEVEL, Interval, interval

STRETCHES = 50


def stretch_means(values: ArrayLike) -> np.ndarray:
    """The means of consecutive stretches, which are long enough to be independent where symbols are not."""
    return np.array([part.mean() for part in np.array_split(values, min(STRETCHES, np.size(values)))])


def error_rate(errors: np.ndarray, trials_each: int = 1) -> Interval:
    """From each symbol's count of errors, in time order, out of `trials_each` (its bits, say).

    The count's variance is measured between stretches, and is at least Poisson's. The ends are those of the
    gamma law with that variance. A few bursts seldom include a long one, so the upper end adds one.
    With no errors nothing shows how long a burst is, and the upper end bounds the rate of bursts.
    """
    count, trials = int(errors.sum()), errors.size * trials_each
    spread = interval(stretch_means(errors) * errors.size)
    variance = max(((spread.high - spread.low) / (2 * 1.96)) ** 2, count)
    burst = 1 + 3 * (variance / count - 1) if count else 1
    low = _gamma_quantile(count, variance, LEVEL / 2) if count else 0.0
    high = _gamma_quantile(count + burst, variance + burst**2, 1 - LEVEL / 2)
    return Interval(count / trials, low / trials, min(high / trials, 1.0))


def _gamma_quantile(mean: float, variance: float, probability: float) -> float:
    return float(gammaincinv(mean**2 / variance, probability) * variance / mean)
