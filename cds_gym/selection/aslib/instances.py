"""An ASlib scenario's instances as tasks."""

import numpy as np

from cds_gym._support.checks import one_of
from cds_gym.selection.aslib.scenario import PENALTY, Scenario
from cds_gym.selection.tasks import Tasks


def _ranks(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each value's rank among `known`, from −1 to 1. A missing value takes the middle."""
    known = np.sort(known[~np.isnan(known)])
    below, not_above = (np.searchsorted(known, values, side) for side in ("left", "right"))
    return np.where(np.isnan(values), 0, (below + not_above - len(known)) / max(len(known), 1))


def _rewards(scenario: Scenario, performance: np.ndarray) -> np.ndarray:
    if scenario.cutoff_s is not None:
        return np.maximum(1 - performance / (PENALTY * scenario.cutoff_s), 0)
    gains = performance if scenario.maximize else -performance
    return (gains - gains.min()) / (np.ptp(gains) or 1)


class Instances:
    """The instances of one split: `fold` is the test set, the next fold validates, and the rest train.

    With `validate=False` the next fold trains too, as in ASlib's own cross-validation. With
    `features=False` none is computed, so none is paid for.
    """

    def __init__(
        self, scenario: Scenario, split: str, fold: int = 1, validate: bool = True, features: bool = True
    ) -> None:
        folds = scenario.folds[0]
        known = np.unique(folds).tolist()
        one_of("fold", fold, known)
        test = folds == fold
        validation = (folds == known[(known.index(fold) + 1) % len(known)]) & validate
        members = {"train": ~test & ~validation, "validation": validation, "test": test}
        if empty := [name for name in ("train", split) if not members[name].any()]:
            held = "one held out to validate" if validate else "validation_fold=False"
            raise ValueError(f"{scenario.name} has no {empty[0]} instance with {len(known)} folds and {held}")
        self.scenario = scenario
        self.fields = scenario.feature_names
        self.algorithms = scenario.algorithms
        self.settings = ("",) * len(scenario.algorithms)
        self.rows = np.flatnonzero(members[split])
        columns = [_ranks(values, values[members["train"]]) for values in scenario.features.T]
        self._observations = np.column_stack(columns).astype(np.float32)
        self._performance = scenario.selected_performance if features else scenario.performance
        self._rewards = _rewards(scenario, self._performance)
        self._missed = np.isclose(self._rewards, 0) & (scenario.cutoff_s is not None)
        # The oracle computes features only where that solves an instance sooner than any algorithm does.
        either = np.hstack([scenario.performance, scenario.selected_performance])
        self._oracle = _rewards(scenario, either).max(axis=1)

    def tasks(self, rows: np.ndarray) -> Tasks:
        """The tasks of the scenario's instances `rows`. It gives no errors, so only the best is right."""
        rewards, performance, missed = self._rewards[rows], self._performance[rows], self._missed[rows]
        best = rewards == rewards.max(axis=1, keepdims=True)
        return Tasks(self._observations[rows], rows, rewards, performance, missed, best, self._oracle[rows])

    def draw(self, rng: np.random.Generator, steps: int) -> Tasks:
        """No instance comes twice in an episode, so evaluating the past never reveals a coming answer."""
        return self.tasks(rng.choice(self.rows, min(steps, len(self.rows)), replace=False))

    def describe(self, tasks: Tasks, task: int) -> str:
        """The scenario's and the instance's names."""
        return f"{self.scenario.name}, instance {self.scenario.instances[tasks.rows[task]]}"
