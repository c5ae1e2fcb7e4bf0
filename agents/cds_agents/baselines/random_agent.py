"""The floor of every comparison: uniformly random actions."""

from typing import Any

import gymnasium as gym
import numpy as np

from cds_agents.agent import Agent
from cds_agents.spaces import ARRAYS, bounds
from cds_gym.spec import Problem


class RandomAgent(Agent):
    """Draws each action uniformly. A row's draws do not depend on how many rows act beside it."""

    batched, action_spaces = True, ARRAYS

    def __init__(self, problem: Problem | gym.Env, seed: int = 0, **settings: Any) -> None:
        super().__init__(problem, seed, **settings)
        self._low, high = bounds(space := self.problem.action_space)
        self._span = high - self._low + (not isinstance(space, gym.spaces.Box))
        self._calls = 0

    def act(self, observations: np.ndarray, state: Any, starts: np.ndarray) -> tuple[np.ndarray, Any]:
        self._calls += 1
        shares = np.random.default_rng([self.seed, self._calls]).random((len(starts), *np.shape(self._span)))
        return self._low + (shares * self._span).astype(self.problem.action_space.dtype), None
