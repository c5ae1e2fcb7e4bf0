"""What an agent is handed to learn with."""

from typing import TYPE_CHECKING, Any, Protocol

import gymnasium as gym
from gymnasium.vector import AutoresetMode, VectorEnv

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv


class Training(Protocol):
    """Environments on training seeds, with `info` emptied and every step counted."""

    @property
    def steps(self) -> int:
        """The environment steps taken so far."""

    def make_env(self) -> gym.Env:
        """A seeded single environment: call `reset()` with no seed."""

    def make_vec(self, count: int) -> "VecEnv":
        """`count` seeded environments behind Stable-Baselines3's `VecEnv`, natively batched if possible."""

    def make_vector_env(
        self, count: int, autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP
    ) -> VectorEnv:
        """`count` seeded environments as a Gymnasium vector environment. Autoresets count as no step."""

    def play(self, agent: Any, steps: int) -> None:
        """Let `agent` act and observe for `steps` steps, for agents that learn as they act.

        A further call goes on with the same episode. The run's agent is checkpointed as it plays.
        """

    def validate(self, agent: Any, episodes: int) -> float:
        """The mean return of `agent` on the same validation episodes each time. Their steps are counted."""

    def checkpoint(self) -> None:
        """Say that the agent is fit to be scored now. Call it often: it scores only when a point is due."""

    def record(self, tag: str, value: float) -> None:
        """Log one of the agent's own scalars to TensorBoard, at the present step.

        The tag gets `own/` in front, unless it is in one of SB3's groups: `train/`, `rollout/` or `time/`.
        """
