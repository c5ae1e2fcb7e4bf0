"""Proximal policy optimisation (Schulman et al., 2017), by Stable-Baselines3."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

from cds_agents.rl.recipe import NetworkSettings, Recipe
from cds_agents.rl.sb3_agent import SB3Agent
from cds_gym._support.checks import number, whole

MAX_ROLLOUT = 2**22


@dataclass(frozen=True)
class PPOSettings(NetworkSettings):
    """The names are Stable-Baselines3's."""

    activation: str = "tanh"  # with "relu" some short runs stall, though long ones can end higher
    n_steps: int = 32  # for each environment in a rollout
    n_epochs: int = 4
    gae_lambda: float = 0.5
    clip_range: float = 0.2
    ent_coef: float = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        whole("n_steps", self.n_steps, 2, MAX_ROLLOUT // (self.n_envs or 128))
        whole("n_epochs", self.n_epochs, 1, 1000)
        number("gae_lambda", self.gae_lambda, 0, 1)
        number("clip_range", self.clip_range, 1e-3, 10)
        number("ent_coef", self.ent_coef, 0, 10)

    def rollouts(self, algorithm: Any, steps: int, policy_kwargs: dict, **options: Any) -> Recipe:
        """A recipe of whole rollouts within `steps`. Longer runs take larger rollouts, which cost less."""
        size = 2 ** round(math.log2(min(4 * math.sqrt(steps), 4096)))
        n_envs = self.n_envs or max(size // self.n_steps, 1)
        n_steps = max(min(self.n_steps, steps // n_envs), 2)
        size = n_envs * n_steps
        options |= {
            name: getattr(self, name) for name in ("n_epochs", "gae_lambda", "clip_range", "ent_coef")
        }
        options |= {"n_steps": n_steps, "batch_size": min(self.batch_size or max(size // 4, 64), size)}
        return self.recipe(algorithm, n_envs, max(steps // size, 1) * size, policy_kwargs, **options)


class PPOAgent(SB3Agent):
    """PPO with separate policy and value networks, and no memory."""

    Settings = PPOSettings  # type: ignore[assignment]
    outside_defaults: ClassVar = {"gamma": 0.99, "gae_lambda": 0.95, "learning_rate": 1e-3, "n_epochs": 10}

    def recipe(self, steps: int) -> Recipe:
        from stable_baselines3 import PPO

        return self.settings.rollouts(PPO, steps, {})
