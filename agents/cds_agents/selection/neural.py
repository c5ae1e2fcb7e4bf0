"""Selection by a network that is trained on the cases."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from cds_agents.selection.cases import NONE
from cds_agents.selection.network import Perceptron, softmax
from cds_agents.selection.selector import Selector
from cds_agents.training import Training
from cds_gym._support.checks import number, whole
from cds_gym.spec import Problem

BATCH = 64
RECENT_TASKS = 64
TEACHING_UPDATES = 200


class NeuralSelector(Selector):
    """The network, loss and replay that cognitive learning and meta-learning have in common."""

    @dataclass(frozen=True)
    class Settings(Selector.Settings):
        hidden: int = 48  # units in each of two layers
        learning_rate: float = 0.01
        weight_decay: float = 0.02
        updates: int = 1  # for each task
        averaging: int = 30  # updates that the acting weights are averaged over
        temperature: float = 0.01  # a choice this much reward below a case's best keeps 1/e of its weight
        recent_share: float = 0.25  # of each batch, drawn from the episode's latest tasks

        def __post_init__(self) -> None:
            super().__post_init__()
            whole("hidden", self.hidden, 1, 2048)
            number("learning_rate", self.learning_rate, 0, 1)
            number("weight_decay", self.weight_decay, 0, 1)
            whole("updates", self.updates, 1, 1000)
            whole("averaging", self.averaging, 1, 100_000)
            number("temperature", self.temperature, 1e-6, 10)
            number("recent_share", self.recent_share, 0, 1)

    def __init__(self, problem: Problem | gym.Env, seed: int = 0, **settings: Any) -> None:
        super().__init__(problem, seed, **settings)
        self.network = Perceptron(self.fields, self.settings.hidden, self.choices, self.rng)

    def scores(self, features: np.ndarray) -> np.ndarray:
        """The network's logits."""
        return self.network.scores(features)

    def teach(self, observations: ArrayLike, labels: ArrayLike) -> None:
        """Store the labelled cases, and train on them."""
        super().teach(observations, labels)
        self._train(TEACHING_UPDATES)

    def learn(self, training: Training, steps: int) -> None:
        """Play `steps` tasks, and label them by offline evaluations."""
        if not self.rules.evaluations_per_step:
            raise ValueError(f"{type(self).__name__} needs evaluations_per_step above 0 to label its cases")
        super().learn(training, steps)

    def update(self) -> None:
        """Train on a batch of cases."""
        self._train(self.settings.updates)

    def _train(self, updates: int) -> None:
        cases, settings, size = self.cases, self.settings, len(self.cases)
        rows = np.flatnonzero((cases.tried[:size] > 1) | (cases.given[:size] != NONE))
        if not len(rows):
            return
        recent = rows[cases.task[rows] >= max(self._answered - RECENT_TASKS, 0)]
        fresh = int(BATCH * settings.recent_share) if len(recent) else 0
        for _ in range(updates):
            draws = self.rng.random(BATCH)
            batch = rows[(draws * len(rows)).astype(int)]
            batch[:fresh] = recent[(draws[:fresh] * len(recent)).astype(int)]
            gradient = self.network.gradient(cases.features[batch], *self._targets(batch))
            self.network.descend(gradient, settings.learning_rate, settings.weight_decay, settings.averaging)

    def _targets(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Soft labels over the choices tried. A taught label claims to beat every other choice."""
        results, given = self.cases.results[rows], self.cases.given[rows]
        known = ~np.isnan(results)
        merit = np.where(known, results / self.settings.temperature, -np.inf)
        if len(taught := np.flatnonzero(given != NONE)):
            merit[taught], known[taught] = -np.inf, True
            merit[taught, given[taught]] = 0
        return softmax(merit), known

    def get_arrays(self) -> dict[str, np.ndarray]:
        """The cases, the network and its optimiser."""
        return super().get_arrays() | {
            "network": self.network.state,
            "updates": np.array(self.network.updates),
        }

    def set_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        """Take back what `get_arrays` gave."""
        super().set_arrays(arrays)
        self.network.state[:], self.network.updates = arrays["network"], int(arrays["updates"])
