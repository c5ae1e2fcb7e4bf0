"""FiberWDM-v0 as a native Gymnasium vector environment."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from cds_gym._support.checks import whole
from cds_gym._support.vector import NativeVectorEnv
from cds_gym.wdm.env.loop import NetworkLoop
from cds_gym.wdm.env.options import NetworkOptions
from cds_gym.wdm.env.single import NetworkView

MAX_HELD_LIGHTPATHS = 16_000_000  # over all copies: about 3 GB


class FiberWDMVectorEnv(NativeVectorEnv):
    """Many `FiberWDMEnv`s on one network, in one compiled loop."""

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: None = None,
        max_episode_steps: int | None = None,
        **settings: Any,
    ) -> None:
        plant = NetworkOptions.read(settings)
        count = whole("num_envs", num_envs, 1, MAX_HELD_LIGHTPATHS // plant.rules.count)
        self._loop, self.rules = NetworkLoop(plant, count, max_episode_steps), plant.rules
        super().__init__(self._loop, autoreset_mode, render_mode)

    def _checked(self, actions: Any) -> np.ndarray:
        return self._loop.checked(actions, (self.num_envs, *self._loop.action_space.shape))

    def view(self, index: int) -> NetworkView:
        """One environment's spaces, rules and reference."""
        return NetworkView(self._loop, whole("index", index, 0, self.num_envs - 1))
