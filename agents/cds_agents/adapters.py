"""Users' classes as agents: any Stable-Baselines3 algorithm, or anything with `predict`."""

import inspect
from dataclasses import asdict, field, make_dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np

from cds_agents.agent import Agent
from cds_agents.rl.sb3_agent import Recipe, SB3Agent
from cds_agents.training import Training
from cds_gym.spec import Problem


def as_agent(source: Any) -> type[Agent]:
    """`source` if it is an `Agent` class, and otherwise an `Agent` class around it."""
    if not inspect.isclass(source) or not hasattr(source, "predict"):
        raise ValueError(f"an agent must be a class with a predict method, not {source!r}")
    if issubclass(source, Agent):
        return source
    parameters = inspect.signature(source).parameters
    if any(base.__module__ == "stable_baselines3.common.base_class" for base in source.__mro__):
        inherited = [name for base in source.__mro__[:-1] for name in inspect.signature(base).parameters]
        own = {"self", "args", "kwargs", "env", "seed", "tensorboard_log", "_init_setup_model"}
        names = [name for name in dict.fromkeys([*inherited, "n_envs"]) if name not in own]
        options = make_dataclass(
            "Settings", [(name, Any, field(default=None)) for name in names], frozen=True
        )
        # Only the Q-learners have an exploration schedule, and they need Discrete actions.
        members = {"source": source, "Settings": options, "needs_discrete": "exploration_fraction" in names}
        return type(source.__name__, (AlgorithmAgent,), members)
    flags = {name: bool(getattr(source, name, False)) for name in ("batched", "needs_discrete")}
    if len(parameters) < 2:
        raise ValueError(f"{source.__name__}'s constructor must take (problem, seed, **settings)")
    return type(source.__name__, (ProtocolAgent,), {"source": source, **flags})


class AlgorithmAgent(SB3Agent):
    """A Stable-Baselines3 algorithm with its own defaults. Settings are its keywords and `n_envs`."""

    source: ClassVar[Any]

    def recipe(self, steps: int) -> Recipe:
        options = {name: value for name, value in asdict(self.settings).items() if value is not None}
        n_envs = options.pop("n_envs", 1)
        policy = "MlpLstmPolicy" if "MlpLstmPolicy" in self.source.policy_aliases else "MlpPolicy"
        return Recipe(self.source, {"policy": policy} | options, n_envs, steps)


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
