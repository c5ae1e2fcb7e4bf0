"""The bookkeeping that all the selecting agents share, so that they differ only in how they learn."""

import copy
import json
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from cds_agents.agent import Agent
from cds_agents.selection.cases import NONE, CaseBase
from cds_agents.training import Training
from cds_gym._support.checks import whole
from cds_gym.selection.rules import SelectionRules
from cds_gym.spec import Problem


class Selector(Agent):
    """Keeps each task as a case, and spends each step's offline evaluations on past cases.

    A subclass writes `scores`, and any of `reflect` and `update`. One that is `batched` is frozen:
    it learns only in `learn` and `teach`.
    """

    @dataclass(frozen=True)
    class Settings:
        capacity: int = 10_000  # cases kept
        max_steps: int = 30_000  # of a training budget: by then the cases kept have been renewed twice

        def __post_init__(self) -> None:
            whole("capacity", self.capacity, 1, 1_000_000)
            whole("max_steps", self.max_steps, 0, 10**10)

    def __init__(self, problem: Problem | gym.Env, seed: int = 0, **settings: Any) -> None:
        super().__init__(problem, seed, **settings)
        if not isinstance(self.problem.rules, SelectionRules):
            raise ValueError(f"{type(self).__name__} works on AlgorithmSelection-v0 only")
        self.rules = self.problem.rules
        self.fields, self.choices = len(self.rules.fields), len(self.rules.choices)
        self.cases = CaseBase(self.settings.capacity, self.fields, self.choices)
        self.rng = np.random.default_rng(whole("seed", seed, 0, 2**64))
        self.frozen = self.batched
        self._answered = 0
        self._evaluations = 0
        self._asked: tuple[np.ndarray, np.ndarray] | None = None

    def scores(self, features: np.ndarray) -> np.ndarray:
        """How much each choice is preferred, [tasks, choices]."""
        raise NotImplementedError

    def reflect(self, budget: int) -> None:
        """Spend `budget` evaluations. By default: try every choice on a case, then turn to the newest."""
        while budget and len(rows := self.cases.unfinished()):
            row = rows[np.lexsort((self.cases.task[rows], self.cases.tried[rows]))[-1]]
            for choice in np.flatnonzero(np.isnan(self.cases.results[row]))[:budget]:
                self.evaluate(row, choice)
                budget -= 1

    def update(self) -> None:
        """Learn from the cases, once for each task."""

    def note(self, row: int, choice: int, reward: float) -> None:
        """Take in one result, earned online or offline."""
        self.cases.note(row, choice, reward)

    def evaluate(self, row: int, choice: int) -> None:
        """Spend one offline evaluation on a case."""
        assert self.evaluate_past is not None
        self._evaluations += 1
        self.note(row, choice, self.evaluate_past(int(self.cases.task[row]), int(choice)))

    def act(self, observations: np.ndarray, state: Any, starts: np.ndarray) -> tuple[np.ndarray, Any]:
        """The most preferred choice for each task."""
        features = np.array(observations, np.float32)
        choices = self.scores(features).argmax(axis=1)
        if not self.frozen:
            if starts.any():
                self._begin_episode()
            self._asked = features, choices
        return choices, ()  # any state but None tells `predict` that the episode goes on

    def observe(self, rewards: np.ndarray, observations: np.ndarray, ends: np.ndarray) -> None:
        """Store the answered tasks, evaluate past ones, and learn."""
        if self._asked is None:
            return
        (features, choices), self._asked = self._asked, None
        alone = len(features) == 1  # task numbers belong to one environment
        for case, choice, reward in zip(features, choices, rewards, strict=True):
            self.note(self.cases.add(case, self._answered if alone else NONE), choice, reward)
        self._answered += 1
        if self.evaluate_past is not None:
            self.reflect(self.rules.evaluations_per_step)
        self.update()

    def teach(self, observations: ArrayLike, labels: ArrayLike) -> None:
        """Begin an episode with labelled cases: its first tasks, which a teacher has answered.

        The labels may be wrong. Go on with `predict(observation, state=())`, which continues the episode.
        """
        features, labels = np.asarray(observations, np.float32), np.asarray(labels)
        if (
            labels.ndim != 1
            or features.shape != (len(labels), self.fields)
            or not np.isfinite(features).all()
        ):
            raise ValueError(f"teach needs finite observations [cases, {self.fields}] and a label for each")
        given = [whole("a label", label, 0, self.choices - 1) for label in labels]
        self._begin_episode()
        for task, (case, label) in enumerate(zip(features, given, strict=True)):
            self.cases.given[self.cases.add(case, task)] = label
        self._answered = len(given)

    def learn(self, training: Training, steps: int) -> None:
        """Play `steps` tasks, or `max_steps` if that is fewer."""
        steps = min(steps, self.settings.max_steps)
        if not self.frozen:
            return training.play(self, steps)
        student = copy.copy(self)  # shares what is learned, while this agent stays frozen for scoring
        student.frozen = False
        for done in range(0, steps, 32):
            training.play(student, min(32, steps - done))
            training.checkpoint()

    def counters(self) -> dict[str, float]:
        """The offline evaluations used."""
        return {"offline_evaluations": self._evaluations}

    def get_arrays(self) -> dict[str, np.ndarray]:
        """The cases, and the generator's state, so that a loaded agent goes on learning as this one would."""
        return self.cases.get_arrays() | {"generator": np.array(json.dumps(self.rng.bit_generator.state))}

    def set_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        """Take back what `get_arrays` gave."""
        self.cases.set_arrays(arrays)
        self.rng.bit_generator.state = json.loads(str(arrays["generator"]))

    def _begin_episode(self) -> None:
        self.cases.task[:] = NONE
        self._answered = 0
