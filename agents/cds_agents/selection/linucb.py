"""LinUCB (Li, Chu, Langford and Schapire, 2010): a ridge regression of each choice's reward."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from cds_agents.selection.selector import Selector
from cds_gym._support.checks import number, whole
from cds_gym.spec import Problem

CANDIDATES = 8  # past tasks weighed for each step's evaluations


class LinUCBAgent(Selector):
    """Explores by upper confidence bounds on past tasks, where that is free, or online if it has no budget.

    It learns from rewards alone: a taught case is only a past task that it may evaluate.
    """

    @dataclass(frozen=True)
    class Settings(Selector.Settings):
        alpha: float = 0.1  # the width of the bound
        ridge: float = 0.001
        waves: int = 64  # random Fourier features beside the observation; 0 is the plain linear model
        frequency: float = 5.0  # their spread, in radians over a typical distance between observations

        def __post_init__(self) -> None:
            super().__post_init__()
            for name in ("alpha", "frequency"):
                number(name, getattr(self, name), 0, 1000)
            number("ridge", self.ridge, 1e-6, 1e6)
            whole("waves", self.waves, 0, 1024)

    def __init__(self, problem: Problem | gym.Env, seed: int = 0, **settings: Any) -> None:
        super().__init__(problem, seed, **settings)
        waves = self.settings.waves
        self._frequencies = self.rng.normal(
            0, self.settings.frequency / self.fields**0.5, (self.fields, waves)
        )
        self._phases = self.rng.uniform(0, 2 * np.pi, waves)
        size = 1 + self.fields + waves
        self.inverses = np.tile(np.eye(size) / self.settings.ridge, (self.choices, 1, 1))
        self.weights = np.zeros((self.choices, size))

    def context(self, features: np.ndarray) -> np.ndarray:
        """The regressors of each task: a constant, the observation and its waves."""
        waves = np.cos(features @ self._frequencies + self._phases) * (2 / max(self.settings.waves, 1)) ** 0.5
        return np.hstack([np.ones((len(features), 1)), features / self.fields**0.5, waves])

    def _bounds(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        context = self.context(features)
        variance = np.vecdot(context @ self.inverses, context).T
        return context @ self.weights.T, np.sqrt(np.maximum(variance, 0))

    def scores(self, features: np.ndarray) -> np.ndarray:
        """Estimated rewards; upper confidence bounds if it cannot explore offline."""
        if self.rules.evaluations_per_step:
            return self.context(features) @ self.weights.T
        mean, width = self._bounds(features)
        return mean + self.settings.alpha * width

    def reflect(self, budget: int) -> None:
        """Evaluate the untried choices whose bounds most exceed their task's best estimate."""
        while budget and len(rows := self.cases.unfinished()):
            rows = np.unique(np.append(self.rng.choice(rows, CANDIDATES - 1), rows[-1]))
            mean, width = self._bounds(self.cases.features[rows])
            promise = mean + self.settings.alpha * width - mean.max(axis=1, keepdims=True)
            promise[~np.isnan(self.cases.results[rows])] = -np.inf
            # One task for each choice: a result narrows that choice's bound on the other tasks too.
            highest = promise.max(axis=0)
            for choice in np.argsort(-highest)[: min(budget, np.isfinite(highest).sum())]:
                self.evaluate(rows[promise[:, choice].argmax()], choice)
                budget -= 1

    def note(self, row: int, choice: int, reward: float) -> None:
        """One step of recursive least squares, unless the result is already known."""
        if self.cases.results[row, choice] != np.float32(reward):
            context = self.context(self.cases.features[row : row + 1])[0]
            direction = self.inverses[choice] @ context
            gain = direction / (1 + context @ direction)
            self.weights[choice] += gain * (reward - self.weights[choice] @ context)
            self.inverses[choice] -= np.outer(gain, direction)
        super().note(row, choice, reward)

    def get_arrays(self) -> dict[str, np.ndarray]:
        """The cases and the regressions."""
        return super().get_arrays() | {"weights": self.weights, "inverses": self.inverses}

    def set_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        """Take back what `get_arrays` gave."""
        super().set_arrays(arrays)
        self.weights[:], self.inverses[:] = arrays["weights"], arrays["inverses"]
