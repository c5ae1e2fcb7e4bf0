"""A batch of networks as a Stable-Baselines3 `VecEnv` of their lightpaths."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper

from cds_agents.wdm.local_view import LocalView


class LightpathEnvs(VecEnvWrapper):
    """Episodes run on into each other, since SB3 would value the last observations one call at a time."""

    def __init__(self, networks: VecEnv, view: LocalView) -> None:
        super().__init__(networks, view.space, view.action_space)
        self.view, self.num_envs = view, networks.num_envs * view.rules.count
        self._infos: list[dict] = [{}] * self.num_envs

    def reset(self) -> np.ndarray:
        self._now = self.view.rules.read(np.asarray(self.venv.reset()))
        rows, self._level = self.view.see(self._now, None, np.ones(self.venv.num_envs, bool))
        return rows

    def step_async(self, actions: np.ndarray) -> None:
        self.venv.step_async(actions.reshape(self.venv.num_envs, -1))

    def step_wait(self) -> Any:
        shown, _, ends, infos = self.venv.step_wait()
        before, read = self._now, self.view.rules.read
        after = self._now = read(np.asarray(shown))
        if ends.any():
            after = read(
                np.array(
                    [info.get("terminal_observation", row) for info, row in zip(infos, shown, strict=True)]
                )
            )
        rows, self._level = self.view.see(self._now, self._level, ends)
        return rows, self.view.pay(before, after).ravel(), np.zeros(self.num_envs, bool), self._infos
