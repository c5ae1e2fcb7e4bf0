"""Any Stable-Baselines3 algorithm as an agent."""

import inspect
from dataclasses import asdict, make_dataclass
from typing import Any, ClassVar

from gymnasium.spaces import Box, Discrete

from cds_agents.rl.recipe import Recipe
from cds_agents.rl.sb3_agent import SB3Agent

_SET_BY_THE_RUNNER = {"self", "args", "kwargs", "env", "seed", "tensorboard_log", "_init_setup_model"}


class AlgorithmAgent(SB3Agent):
    """An algorithm with its own defaults. Settings are its keywords and `n_envs`."""

    source: ClassVar[Any]

    @classmethod
    def around(cls, source: Any) -> type["AlgorithmAgent"]:
        """The agent class for the algorithm `source`."""
        names = [name for base in source.__mro__[:-1] for name in inspect.signature(base).parameters]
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

    def recipe(self, steps: int) -> Recipe:
        options = {name: value for name, value in asdict(self.settings).items() if value is not None}
        n_envs = options.pop("n_envs", 1)
        policy = "MlpLstmPolicy" if "MlpLstmPolicy" in self.source.policy_aliases else "MlpPolicy"
        return Recipe(self.source, {"policy": policy} | options, n_envs, steps)
