"""Users' classes as agents: any Stable-Baselines3 algorithm, or anything with `predict`."""

import inspect
from pathlib import Path
from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np

from cds_agents.agent import Agent
from cds_agents.rl.algorithm import AlgorithmAgent
from cds_agents.training import Training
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
    flags = {name: getattr(source, name) for name in _FLAGS if hasattr(source, name)}
    flags |= {"source": source, "seeded": vars(source).get("seeded", True)}
    return type(source.__name__, (ProtocolAgent,), flags)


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

    def observe(self, rewards: np.ndarray, observations: np.ndarray, ends: np.ndarray) -> None:
        if hasattr(self.inner, "observe"):
            self.inner.observe(rewards, observations, ends)

    def learn(self, training: Training, steps: int) -> None:
        if hasattr(self.inner, "learn"):
            self.inner.learn(training, steps)

    def counters(self) -> dict[str, float]:
        return self.inner.counters() if hasattr(self.inner, "counters") else {}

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
