"""The base of agents that are written for the rate-and-focus problem."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from cds_agents.agent import Agent
from cds_gym.control.rules import ControlRules
from cds_gym.spec import Problem


class LinkAgent(Agent):
    """An agent for any environment with `ControlRules`. All that it remembers of an episode is in `state`."""

    batched = True
    action_spaces = (gym.spaces.Discrete,)
    needs_measurements: ClassVar[bool] = False

    def __init__(self, problem: Problem | gym.Env, seed: int = 0, **settings: Any) -> None:
        super().__init__(problem, seed, **settings)
        if not isinstance(self.problem.rules, ControlRules):
            raise ValueError(f"{type(self).__name__} commands rate and focus: use FiberOFDM-v0 or NGNLE-v0")
        self.rules: ControlRules = self.problem.rules
        if self.needs_measurements and self.rules.feedback != "full":
            raise ValueError(
                f"{type(self).__name__} steers by the error estimate, so it needs feedback='full'"
            )

    def predict(
        self,
        observation: np.ndarray,
        state: Any = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, Any]:
        """As `Agent.predict`. These agents read the fields in their own units, so they refuse any others."""
        observation, space = np.asarray(observation, np.float32), self.problem.observation_space
        assert isinstance(space, gym.spaces.Box)
        shaped = observation.shape[-1:] == space.shape
        if shaped and not ((observation >= space.low) & (observation <= space.high)).all():
            raise ValueError("observation must lie in the observation space: no NaN, and not normalised")
        return super().predict(observation, state, episode_start, deterministic)
