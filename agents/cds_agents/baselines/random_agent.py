"""The floor of every comparison: uniformly random actions."""

from typing import Any

import gymnasium as gym
import numpy as np

from cds_agents.agent import Agent
from cds_gym.spec import Problem


class RandomAgent(Agent):
    """Draws each action uniformly. A row's draws do not depend on how many rows act beside it."""

    batched = True

    def __init__(self, problem: Problem | gym.Env, seed: int = 0, **settings: Any) -> None:
        super().__init__(problem, seed, **settings)
        space = self.problem.action_space
        if isinstance(space, gym.spaces.Discrete):
            self._low, self._span = space.start, space.n
        elif isinstance(space, gym.spaces.MultiDiscrete):
            self._low, self._span = space.start, space.nvec
        elif isinstance(space, gym.spaces.Box) and space.is_bounded():
            self._low, self._span = space.low, space.high - space.low
        else:
            raise ValueError(f"random needs Discrete, MultiDiscrete or bounded Box actions, not {space}")
        self._calls = 0

    def act(self, observations: np.ndarray, state: Any, starts: np.ndarray) -> tuple[np.ndarray, Any]:
        self._calls += 1
        shares = np.random.default_rng([self.seed, self._calls]).random((len(starts), *np.shape(self._span)))
        return self._low + (shares * self._span).astype(self.problem.action_space.dtype), None
