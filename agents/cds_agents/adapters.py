"""Users' classes as agents: any Stable-Baselines3 algorithm, or anything with `predict`."""

import inspect
from pathlib import Path
from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np

from cds_agents.agent import Agent
from cds_agents.rl.algorithm import AlgorithmAgent
from cds_gym.spec import Problem

_FLAGS = ("batched", "blind", "needs_discrete", "observation_spaces", "action_spaces")


def is_sb3_algorithm(source: Any) -> bool:
    """Told without importing the library, and torch with it."""
    return hasattr(source, "policy_aliases")


def as_agent(source: Any) -> type[Agent]:
    """`source` if it is an `Agent` class, and otherwise an `Agent` class around it."""
    if not inspect.isclass(source) or not hasattr(source, "predict"):
        raise ValueError(f"an agent must be a class with a predict method, not {source!r}")
    if issubclass(source, Agent):
        return source
    if is_sb3_algorithm(source):
        return AlgorithmAgent.around(source)
    members = {name: getattr(source, name) for name in _FLAGS if hasattr(source, name)}
    members |= {name: _passed_on(name) for name in ("observe", "learn", "counters") if hasattr(source, name)}
    members |= {"source": source, "seeded": vars(source).get("seeded", True)}
    return type(source.__name__, (ProtocolAgent,), members)


def _passed_on(name: str) -> Any:
    return lambda agent, *arguments: getattr(agent.inner, name)(*arguments)


class ProtocolAgent(Agent):
    """An object with `predict`, and whichever of the protocol's other methods it has."""

    source: ClassVar[Any]

    def __init__(self, problem: Problem | gym.Env, seed: int = 0, **settings: Any) -> None:
        super().__init__(problem, seed)
        try:
            inspect.signature(self.source).bind(self.problem, seed, **settings)
        except TypeError as error:
            raise ValueError(f"{self.source.__name__}(problem, seed, **settings) {error}") from error
        self.inner = self.source(self.problem, seed, **settings)

    def act(self, observations: np.ndarray, state: Any, starts: np.ndarray) -> tuple[np.ndarray, Any]:
        self.inner.evaluate_past = self.evaluate_past
        try:
            actions, state = self.inner.predict(observations, state, starts, True)
        finally:
            self.inner.evaluate_past = None
        return np.reshape(actions, (len(starts), *(self.problem.action_space.shape or ()))), state

    def save(self, path: str | Path) -> None:
        """Write no file unless the object can both save and load."""
        if hasattr(self.inner, "save") and hasattr(self.inner, "load"):
            self.inner.save(path)

    @classmethod
    def load(cls, path: str | Path, problem: Problem | gym.Env) -> Self:
        agent = cls.__new__(cls)
        Agent.__init__(agent, problem)
        agent.inner = cls.source.load(path, agent.problem)
        return agent
