"""Wald's sequential probability ratio test: is an outcome real, or a stray?"""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from cds_gym._support.checks import number
from cds_gym._support.kernels import kernel


class Verdict(IntEnum):
    """Where a test stands."""

    REJECTED = -1
    WAITING = 0
    CONFIRMED = 1


@dataclass(frozen=True)
class SequentialTest:
    """Tells an outcome with the chance `real` at each trial from one with the chance `stray`."""

    stray: float = 0.002
    real: float = 0.05
    false_alarm: float = 0.01  # the chance of confirming a stray
    miss: float = 0.01  # the chance of rejecting a real outcome

    def __post_init__(self) -> None:
        number("real", self.real, 1e-9, 1 - 1e-9)
        number("stray", self.stray, 1e-12, self.real * 0.99)
        number("false_alarm", self.false_alarm, 1e-12, 0.49)
        number("miss", self.miss, 1e-12, 0.49)

    def verdicts(self, tests: np.ndarray, trials: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """A `Verdict` for each of many tests, from the times at which their outcomes were seen.

        Sighting i, in order of time, was at trial `trials[i]` (from 0) of test `tests[i]`.
        Test t has had `totals[t]` trials. The first threshold that a test crosses settles it.
        """
        if len(tests) != len(trials) or (len(tests) and not 0 <= tests.min() <= tests.max() < len(totals)):
            raise ValueError("tests and trials must be equally long, and each test must have a total")
        seen, unseen = math.log(self.real / self.stray), math.log((1 - self.real) / (1 - self.stray))
        lower = math.log(self.miss / (1 - self.false_alarm))
        upper = math.log((1 - self.miss) / self.false_alarm)
        return _verdicts(tests, trials, totals, seen, unseen, lower, upper)


@kernel
def _verdicts(
    tests: np.ndarray,
    trials: np.ndarray,
    totals: np.ndarray,
    seen: float,
    unseen: float,
    lower: float,
    upper: float,
) -> np.ndarray:
    verdicts, sightings = np.zeros(len(totals), np.int64), np.zeros(len(totals), np.int64)
    # Between sightings the log ratio only falls, so it is enough to look just before and after each.
    for index in range(len(tests)):
        test = tests[index]
        if verdicts[test] == Verdict.WAITING:
            ratio = sightings[test] * seen + (trials[index] - sightings[test]) * unseen
            sightings[test] += 1
            if ratio <= lower:
                verdicts[test] = Verdict.REJECTED
            elif ratio + seen >= upper:
                verdicts[test] = Verdict.CONFIRMED
    for test in range(len(totals)):
        ratio = sightings[test] * seen + (totals[test] - sightings[test]) * unseen
        if verdicts[test] == Verdict.WAITING and ratio <= lower:
            verdicts[test] = Verdict.REJECTED
    return verdicts
