"""The name `margin`, which stands for one rule on a single link and another on a network."""

from pathlib import Path
from typing import Any

import gymnasium as gym

from cds_agents.agent import Agent
from cds_agents.link.margin import MarginAgent
from cds_agents.wdm.margin import NetworkMarginAgent
from cds_gym.spec import Problem
from cds_gym.wdm.env.rules import NetworkRules


class AnyMarginAgent(MarginAgent):
    """A proportional controller with a dead band, which takes its focus level from the price. On
    FiberWDM-v0 it is `NetworkMarginAgent`, a rule with hysteresis and power control that has other settings.
    """

    seeded = False

    def __new__(cls, problem: Problem | gym.Env, seed: int = 0, **settings: Any) -> Any:
        return _rule_for(problem)(problem, seed, **settings)

    @classmethod
    def load(cls, path: str | Path, problem: Problem | gym.Env) -> Any:
        return _rule_for(problem).load(path, problem)


def _rule_for(problem: Problem | gym.Env) -> type[Agent]:
    rules = (problem if isinstance(problem, Problem) else Problem.of(problem)).rules
    return NetworkMarginAgent if isinstance(rules, NetworkRules) else MarginAgent
