"""Deep Q-learning (Mnih et al., 2015), by Stable-Baselines3."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

from gymnasium.spaces import Discrete

from cds_agents.rl.recipe import NetworkSettings, Recipe
from cds_agents.rl.sb3_agent import SB3Agent
from cds_gym._support.checks import number, whole


class DQNAgent(SB3Agent):
    """DQN with a learning rate that falls to zero, which keeps the best of its last few policies."""

    @dataclass(frozen=True)
    class Settings(NetworkSettings):
        learning_rate: float = 2e-3
        gradient_steps: int = 1  # after each step of all the environments
        target_update: int = 25  # gradient steps between copies to the target network
        n_steps: int = 1  # rewards in a return before it is bootstrapped
        buffer_size: int = 200_000
        exploration_fraction: float = 0.3
        exploration_final_eps: float = 0.05
        validation_share: float = 0.05  # of the step budget

        def __post_init__(self) -> None:
            super().__post_init__()
            whole("gradient_steps", self.gradient_steps, 1, 1000)
            whole("target_update", self.target_update, 1, 10**6)
            whole("n_steps", self.n_steps, 1, 100)
            whole("buffer_size", self.buffer_size, 10_000, 10**7)
            number("exploration_fraction", self.exploration_fraction, 1e-3, 1)
            number("exploration_final_eps", self.exploration_final_eps, 0, 1)
            number("validation_share", self.validation_share, 0, 0.5)

    action_spaces = (Discrete,)
    outside_defaults: ClassVar = {"gamma": 0.99, "n_steps": 3}

    def recipe(self, steps: int) -> Recipe:
        from stable_baselines3 import DQN

        settings = self.settings
        # Gradient steps take most of the time. This makes their number grow as the root of the budget.
        n_envs = settings.n_envs or min(math.ceil(math.sqrt(steps) / 10), 128)
        validation_steps = int(steps * settings.validation_share)
        names = ("gradient_steps", "n_steps", "buffer_size", "exploration_fraction", "exploration_final_eps")
        recipe = settings.recipe(
            DQN,
            n_envs,
            max((steps - validation_steps) // n_envs, 1) * n_envs,
            {},
            batch_size=settings.batch_size or 256,
            train_freq=1,
            learning_starts=min(steps // 20, 5000),
            target_update_interval=max(settings.target_update // settings.gradient_steps, 1) * n_envs,
            **{name: getattr(settings, name) for name in names},
        )
        return replace(recipe, validation_steps=validation_steps)
