"""The base of agents that are written for the rate-and-focus problem."""

from typing import Any, ClassVar

import gymnasium as gym

from cds_agents.agent import Agent
from cds_gym.control.rules import ControlRules
from cds_gym.spec import Problem


class LinkAgent(Agent):
    """An agent for any environment with `ControlRules`. All that it remembers of an episode is in `state`."""

    batched = True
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
