"""A run of tasks with the outcome of every choice, and what the environment needs of their source."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np


@dataclass(frozen=True, eq=False)
class Tasks:
    """A row for each task and, in the outcomes, a column for each choice."""

    observations: np.ndarray  # float32, from −1 to 1
    rows: np.ndarray  # each task's data set or instance
    rewards: np.ndarray
    performance: np.ndarray  # accuracy, or the scenario's own measure
    missed: np.ndarray  # the deadline or the cutoff
    right: np.ndarray  # within measuring error of the best
    oracle: np.ndarray  # [tasks]: the highest reward for one who need not pay for features

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def best(self) -> np.ndarray:
        """Where a choice earns the task's highest reward."""
        return self.rewards == self.rewards.max(axis=1, keepdims=True)


class Workload(Protocol):
    """The tasks of one split."""

    fields: tuple[str, ...]
    algorithms: tuple[str, ...]
    settings: tuple[str, ...]

    def draw(self, rng: np.random.Generator, steps: int) -> Tasks:
        """An episode of at most `steps` tasks."""

    def describe(self, tasks: Tasks, task: int) -> str:
        """One of the tasks, in words."""
