"""Stable-Baselines3 algorithms as agents. Torch is imported only once one of them acts or learns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import gymnasium as gym
import numpy as np

from cds_agents.agent import Agent
from cds_agents.training import Training
from cds_gym._support.checks import number, one_of, whole
from cds_gym.spec import Problem

if TYPE_CHECKING:
    from cds_agents.rl.sb3_policy import Policy


@dataclass(frozen=True)
class Recipe:
    """How to train for one step budget."""

    algorithm: Any
    options: dict[str, Any]  # the algorithm's keyword arguments, `policy` among them
    n_envs: int
    steps: int
    normalize_observations: bool = False
    normalize_rewards: bool = False
    validation_steps: int = 0  # spent on choosing the best of the last few policies
    modeless: bool = False  # the network has no dropout or batch norm, so it trains and acts alike


@dataclass(frozen=True)
class NetworkSettings:
    """The settings that `ppo`, `dqn` and `recurrent-ppo` share. None means: chosen from the step budget."""

    learning_rate: float = 3e-3  # at the start; it falls linearly to zero
    gamma: float = 0.8
    width: int = 64
    layers: int = 2
    activation: str = "relu"  # or "tanh", which takes longer
    n_envs: int | None = None
    batch_size: int | None = None
    normalize_observations: bool = True
    normalize_rewards: bool = True

    def __post_init__(self) -> None:
        number("learning_rate", self.learning_rate, 1e-8, 1)
        number("gamma", self.gamma, 0, 1)
        whole("width", self.width, 1, 4096)
        whole("layers", self.layers, 1, 16)
        one_of("activation", self.activation, ("relu", "tanh"))
        for name, low, high in (("n_envs", 1, 4096), ("batch_size", 2, 2**20)):
            if getattr(self, name) is not None:
                whole(name, getattr(self, name), low, high)
        one_of("normalize_observations", self.normalize_observations, (False, True))
        one_of("normalize_rewards", self.normalize_rewards, (False, True))

    def recipe(self, algorithm: Any, n_envs: int, steps: int, policy_kwargs: dict, **options: Any) -> Recipe:
        """A recipe with these settings and the algorithm's own `options`."""
        from torch import nn

        network = {
            "net_arch": [self.width] * self.layers,
            "activation_fn": nn.ReLU if self.activation == "relu" else nn.Tanh,
            "optimizer_kwargs": {"fused": True, "eps": 1e-5},
        }
        shared = {
            "policy": "MlpPolicy",
            "learning_rate": lambda remaining: self.learning_rate * max(remaining, 0.0),
            "gamma": self.gamma,
            "policy_kwargs": network | policy_kwargs,
        }
        normalize = self.normalize_observations, self.normalize_rewards
        return Recipe(algorithm, shared | options, n_envs, steps, *normalize, modeless=True)


class SB3Agent(Agent):
    """Trains a model from `recipe`, then keeps only its policy, and acts greedily."""

    batched: ClassVar[bool] = True

    outside_defaults: ClassVar[dict[str, Any]] = {}
    """Defaults for environments from outside this suite, where an action's effects usually last longer."""

    def __init__(self, problem: Problem | gym.Env, seed: int = 0, **settings: Any) -> None:
        problem = problem if isinstance(problem, Problem) else Problem.of(problem)
        super().__init__(problem, seed, **(self.outside_defaults if problem.rules is None else {}) | settings)
        if self.needs_discrete and not isinstance(self.problem.action_space, gym.spaces.Discrete):
            raise ValueError(f"{type(self).__name__} needs Discrete actions, not {self.problem.action_space}")
        self._policy: Policy | None = None

    def recipe(self, steps: int) -> Recipe:
        """The algorithm and its options for a budget of `steps`. The network must not depend on that."""
        raise NotImplementedError

    @property
    def policy(self) -> "Policy":
        """The network and its observation scaling. Before `learn` or `load` it is untrained."""
        if self._policy is None:
            from cds_agents.rl.sb3_policy import Policy

            self._policy = Policy.untrained(self.recipe(1000), self.problem, self.seed)
        return self._policy

    def learn(self, training: Training, steps: int) -> None:
        """Train a new policy from scratch."""
        from cds_agents.rl.sb3_training import Session

        session = Session(self.recipe(steps), training, self)
        self._policy = session.policy
        session.run()

    def act(self, observations: np.ndarray, state: Any, starts: np.ndarray) -> tuple[np.ndarray, Any]:
        return self.policy.act(observations, state, starts)

    def get_arrays(self) -> dict[str, np.ndarray]:
        return self.policy.get_arrays()

    def set_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        self.policy.set_arrays(arrays)
