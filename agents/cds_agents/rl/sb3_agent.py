"""Stable-Baselines3 algorithms as agents. Torch is imported only once one of them acts or learns."""

from typing import TYPE_CHECKING, Any, ClassVar

import gymnasium as gym
import numpy as np

from cds_agents.agent import Agent
from cds_agents.rl.recipe import Recipe
from cds_agents.spaces import ARRAYS, bounds
from cds_agents.training import Training
from cds_gym.spec import Problem

if TYPE_CHECKING:
    from cds_agents.rl.sb3_policy import SB3Policy


class SB3Agent(Agent):
    """Trains a model from `recipe`, then keeps only its policy, and acts greedily."""

    batched = True
    action_spaces: ClassVar[tuple[type[gym.Space], ...]] = ARRAYS

    outside_defaults: ClassVar[dict[str, Any]] = {}
    """Defaults for environments from outside this suite, where an action's effects usually last longer."""

    def __init__(self, problem: Problem | gym.Env, seed: int = 0, **settings: Any) -> None:
        problem = problem if isinstance(problem, Problem) else Problem.of(problem)
        super().__init__(problem, seed, **(self.outside_defaults if problem.rules is None else {}) | settings)
        bounds(self.problem.action_space)  # SB3 needs finite ones
        self._policy: SB3Policy | None = None

    def recipe(self, steps: int) -> Recipe:
        """The algorithm and its options for a budget of `steps`. The network must not depend on that."""
        raise NotImplementedError

    @property
    def policy(self) -> "SB3Policy":
        """The network and its observation scaling. Before `learn` or `load` it is untrained."""
        if self._policy is None:
            from cds_agents.rl.sb3_policy import SB3Policy

            self._policy = SB3Policy.untrained(self.recipe(1000), self.problem, self.seed)
        return self._policy

    def learn(self, training: Training, steps: int) -> None:
        """Train a new policy from scratch."""
        from cds_agents.rl.sb3_training import Session

        session = Session(self.recipe(steps), training, self)
        self._policy = session.policy
        session.run()

    def act(self, observations: np.ndarray, state: Any, starts: np.ndarray) -> tuple[np.ndarray, Any]:
        actions, state = self.policy.act(observations, state, starts)
        space: Any = self.problem.action_space
        return actions.reshape(-1, *space.shape) + getattr(space, "start", 0), state

    def get_arrays(self) -> dict[str, np.ndarray]:
        return self.policy.get_arrays()

    def set_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        self.policy.set_arrays(arrays)
