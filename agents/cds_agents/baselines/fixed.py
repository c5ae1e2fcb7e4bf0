"""The best constant setting: what adapting has to beat."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from cds_agents.agent import Agent
from cds_agents.spaces import ARRAYS, bounds
from cds_agents.training import Training
from cds_gym._support.checks import whole
from cds_gym.control.rules import ControlRules
from cds_gym.spec import Problem

Choice = tuple[int, ...]
COARSE_RATES = 6
BOX_LEVELS = 11  # tried for each part of a continuous action


class FixedAgent(Agent):
    """Moves to one rate and focus level and holds it. On other environments it repeats one action.

    The choice is searched for on validation episodes: coarse to fine over rate and focus, and otherwise over
    one part of the action at a time.
    """

    @dataclass(frozen=True)
    class Settings:
        episodes: int = 500  # the most validation episodes for a candidate; the step budget may allow fewer

        def __post_init__(self) -> None:
            whole("episodes", self.episodes, 1, 100_000)

    batched, action_spaces = True, ARRAYS

    def __init__(self, problem: Problem | gym.Env, seed: int = 0, **settings: Any) -> None:
        super().__init__(problem, seed, **settings)
        rules, space = self.problem.rules, self.problem.action_space
        self._controls_rate = isinstance(rules, ControlRules)
        self.choice: Choice
        if self._controls_rate:
            self._sizes = [len(rules.rates), rules.max_focus + 1]
            self.choice = (rules.rates.index(rules.start_rate), 0)
        else:
            low, high = map(np.ravel, bounds(space))
            counts = [BOX_LEVELS] * len(low) if isinstance(space, gym.spaces.Box) else high - low + 1
            self._levels, self._sizes = list(map(np.linspace, low, high, counts)), list(map(int, counts))
            self.choice = tuple(size // 2 for size in self._sizes)

    def act(self, observations: np.ndarray, state: Any, starts: np.ndarray) -> tuple[np.ndarray, Any]:
        if self._controls_rate:
            return self.problem.rules.action_towards(observations, *self.choice), None
        space: Any = self.problem.action_space
        action = np.reshape(list(map(np.take, self._levels, self.choice)), space.shape)
        return np.full((len(starts), *space.shape), action, space.dtype), None

    def learn(self, training: Training, steps: int) -> None:
        start = training.steps
        training.validate(self, 1)
        episode_steps, stages = training.steps - start, self._stages()
        for done, (weight, stage) in enumerate(stages):
            affordable = (start + steps - training.steps) // episode_steps
            others = [choice for choice in dict.fromkeys(stage()) if choice != self.choice]
            candidates = [self.choice, *others][: max(affordable, 0)]
            if len(candidates) < 2:
                continue
            episodes = affordable * weight // sum(later[0] for later in stages[done:]) // len(candidates)
            returns = {}
            for self.choice in candidates:
                returns[self.choice] = training.validate(self, min(max(episodes, 1), self.settings.episodes))
            self.choice = max(returns, key=returns.__getitem__)
            training.checkpoint()

    def _stages(self) -> list[tuple[int, Callable[[], list[Choice]]]]:
        """Each stage's weight in the budget, and what gives its candidates around the best choice so far."""
        if not self._controls_rate:
            parts = list(range(len(self._sizes)))
            return [(1, partial(self._sweep, part)) for part in parts * min(len(parts), 2)]
        rates, levels = self._sizes
        gap = rates / COARSE_RATES
        coarse: list[Choice] = [
            (int((step + 0.5) * gap), focus)
            for step in range(COARSE_RATES)
            for focus in (levels - 1, levels // 2, 0)
        ]
        # Rates need the most episodes: a rate pays on most links, and loses whole episodes on a few.
        return [
            (3, lambda: coarse),
            (5, partial(self._nearby_rates, gap / 2)),
            (3, partial(self._sweep, 1)),
            (7, partial(self._nearby_rates, gap / 5)),
            (2, partial(self._nearby_rates, 1)),
        ]

    def _sweep(self, part: int) -> list[Choice]:
        return [(*self.choice[:part], value, *self.choice[part + 1 :]) for value in range(self._sizes[part])]

    def _nearby_rates(self, gap: float) -> list[Choice]:
        rates = (self.choice[0] + round(step * max(gap, 1)) for step in (-1, 1, -2, 2))
        return [(min(max(rate, 0), self._sizes[0] - 1), self.choice[1]) for rate in rates]

    def get_arrays(self) -> dict[str, np.ndarray]:
        return {"choice": np.array(self.choice)}

    def set_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        self.choice = tuple(
            whole("the saved choice", value, 0, size - 1)
            for value, size in zip(arrays["choice"].tolist(), self._sizes, strict=True)
        )
