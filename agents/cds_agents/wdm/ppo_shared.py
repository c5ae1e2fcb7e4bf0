"""`ppo-shared`: one PPO policy that every lightpath runs, on a network of any size."""

from dataclasses import asdict, dataclass
from typing import Any, cast

import gymnasium as gym
import numpy as np

from cds_agents.rl.ppo import PPOAgent, PPOSettings
from cds_agents.rl.recipe import Recipe
from cds_agents.training import Training
from cds_agents.wdm.local_view import LocalView
from cds_agents.wdm.network_agent import NetworkAgent
from cds_gym._support.checks import number, whole
from cds_gym.spec import Problem


@dataclass(frozen=True)
class SharedSettings(PPOSettings):
    """`n_envs` counts lightpaths, and is rounded up to whole networks."""

    activation: str = "relu"
    n_epochs: int = 2
    interference_price: float = 1.0  # the weight of the planned cost of its interference in a lightpath's pay
    samples_a_step: int = 8  # training ends after this many lightpath-steps for each step of the budget

    def __post_init__(self) -> None:
        super().__post_init__()
        number("interference_price", self.interference_price, 0, 100)
        whole("samples_a_step", self.samples_a_step, 1, 10**6)


class SharedPPOAgent(NetworkAgent):
    """PPO on each lightpath's `LocalView`, paid what that lightpath earns less the harm that it does."""

    Settings = SharedSettings  # type: ignore[assignment]

    def __init__(self, problem: Problem | gym.Env, seed: int = 0, **settings: Any) -> None:
        super().__init__(problem, seed, **settings)
        self.view = LocalView(self.rules, self.settings.interference_price)
        local = Problem(self.view.space, self.view.action_space, self.rules)
        self.ppo = _LightpathPPO(local, seed, **asdict(self.settings))

    def act(self, observations: np.ndarray, state: Any, starts: np.ndarray) -> tuple[np.ndarray, Any]:
        rows, state = self.view.see(self.rules.read(observations), state, starts)
        actions, _ = self.ppo.act(rows, None, np.zeros(len(rows), bool))
        return actions.reshape(len(observations), -1), state

    def learn(self, training: Training, steps: int) -> None:
        self.ppo.learn(cast(Training, _LightpathTraining(training, self.view)), steps)

    def get_arrays(self) -> dict[str, np.ndarray]:
        return self.ppo.get_arrays()

    def set_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        self.ppo.set_arrays(arrays)


class _LightpathPPO(PPOAgent):
    Settings = SharedSettings  # type: ignore[assignment]

    def recipe(self, steps: int) -> Recipe:
        from stable_baselines3 import PPO

        settings, count = self.settings, self.problem.rules.count
        steps = max(steps * min(settings.samples_a_step, count) // count, 2)
        copies = min(-(-(settings.n_envs or 512) // count), steps // 2)
        n_steps = max(min(settings.n_steps, steps // copies), 2)
        size, rollouts = copies * count * n_steps, steps // (copies * n_steps)
        options = {
            name: getattr(settings, name) for name in ("n_epochs", "gae_lambda", "clip_range", "ent_coef")
        }
        batches = next(
            parts
            for parts in range(max(size // (settings.batch_size or 2048), 1), 0, -1)
            if size % parts == 0
        )
        return settings.recipe(
            PPO, copies * count, rollouts * size, {}, n_steps=n_steps, batch_size=size // batches, **options
        )


@dataclass
class _LightpathTraining:
    """`training`, in whose vector environments each lightpath counts as one environment."""

    training: Training
    view: LocalView

    def make_vec(self, count: int) -> Any:
        from cds_agents.wdm.lightpath_envs import LightpathEnvs

        return LightpathEnvs(self.training.make_vec(count // self.view.rules.count), self.view)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.training, name)
