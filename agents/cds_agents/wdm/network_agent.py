"""The base of agents that are written for FiberWDM-v0."""

from typing import Any

import gymnasium as gym

from cds_agents.agent import Agent
from cds_gym.spec import Problem
from cds_gym.wdm.env.rules import NetworkRules


class NetworkAgent(Agent):
    """An agent for any environment with `NetworkRules`. All that it remembers of an episode is in `state`."""

    batched = True

    def __init__(self, problem: Problem | gym.Env, seed: int = 0, **settings: Any) -> None:
        super().__init__(problem, seed, **settings)
        if not isinstance(self.problem.rules, NetworkRules):
            raise ValueError(f"{type(self).__name__} commands a network's lightpaths: use FiberWDM-v0")
        self.rules: NetworkRules = self.problem.rules
        if self.rules.continuous:
            raise ValueError(f"{type(self).__name__} needs action_type='discrete'")
