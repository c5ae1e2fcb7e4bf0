"""Any Stable-Baselines3 algorithm as an agent."""

import inspect
from dataclasses import asdict, make_dataclass
from typing import Any, ClassVar

import gymnasium as gym
from gymnasium.spaces import Box, Discrete

from cds_agents.rl.keywords import as_keywords
from cds_agents.rl.recipe import Recipe
from cds_agents.rl.sb3_agent import SB3Agent
from cds_gym._support.checks import whole
from cds_gym.spec import Problem

_SET_BY_THE_RUNNER = {"self", "args", "kwargs", "env", "seed", "tensorboard_log", "_init_setup_model"}


class AlgorithmAgent(SB3Agent):
    """An algorithm with its own defaults. Settings are its keywords and `n_envs`."""

    source: ClassVar[Any]

    @classmethod
    def around(cls, source: Any) -> type["AlgorithmAgent"]:
        """The agent class for the algorithm `source`."""
        names = _parameters(source)
        fields = [
            (name, Any, None) for name in dict.fromkeys([*names, "n_envs"]) if name not in _SET_BY_THE_RUNNER
        ]
        members: dict[str, Any] = {
            "source": source,
            "Settings": make_dataclass("Settings", fields, frozen=True),
        }
        if (
            "buffer_size" in names
        ):  # off-policy: the Q-learners have an exploration schedule, the others an actor
            members["action_spaces"] = (Discrete,) if "exploration_fraction" in names else (Box,)
        return type(source.__name__, (cls,), members)

    def __init__(self, problem: Problem | gym.Env, seed: int = 0, **settings: Any) -> None:
        super().__init__(problem, seed, **settings)
        try:
            self.policy  # noqa: B018 (the library checks its settings as it builds the model)
        except (TypeError, AttributeError, KeyError) as error:
            raise ValueError(f"{self.source.__name__} cannot be made with {settings}: {error}") from error

    def recipe(self, steps: int) -> Recipe:
        given = {name: value for name, value in asdict(self.settings).items() if value is not None}
        n_envs = whole("n_envs", given.pop("n_envs", 1), 1, 4096)
        options = as_keywords(given, _parameters(self.source), self.problem.action_space)
        policy = "MlpLstmPolicy" if "MlpLstmPolicy" in self.source.policy_aliases else "MlpPolicy"
        return Recipe(self.source, {"policy": policy} | options, n_envs, steps)


def _parameters(algorithm: Any) -> dict[str, Any]:
    """The type of each keyword argument of an algorithm and its bases."""
    types: dict[str, Any] = {}
    for base in algorithm.__mro__[:-1]:
        for name, parameter in inspect.signature(base).parameters.items():
            if types.get(name, parameter.empty) is parameter.empty:
                types[name] = parameter.annotation
    return types
