"""Gymnasium's vector environments behind Stable-Baselines3's `VecEnv`."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from cds_gym._support.batch import make_batch


def make_vec_env(env_id: str, n_envs: int, seed: int | None = None, **settings: Any) -> "SB3VecEnv":
    """`n_envs` copies of an environment for Stable-Baselines3, natively batched if possible."""
    envs = SB3VecEnv(make_batch(env_id, n_envs, AutoresetMode.SAME_STEP, **settings))
    envs.seed(seed)
    return envs


class SB3VecEnv(VecEnv):
    """Adapts a vector environment with same-step autoreset and array observations.

    With `keep_info=False`, each `info` holds only what SB3 needs at an episode's end, which is much faster.
    Wrap it in `VecMonitor` for SB3's episode statistics.
    """

    def __init__(self, envs: VectorEnv, keep_info: bool = True) -> None:
        if envs.metadata.get("autoreset_mode") != AutoresetMode.SAME_STEP:
            raise ValueError("SB3 needs a vector environment with autoreset_mode=AutoresetMode.SAME_STEP")
        if isinstance(envs.single_observation_space, gym.spaces.Dict | gym.spaces.Tuple):
            raise ValueError("SB3VecEnv takes array observations; flatten Dict and Tuple ones first")
        self.envs = envs
        self.keep_info = keep_info
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Seed the next reset. SB3's own `seed + i` would give neighbouring seeds nearly the same copies."""
        count = self.num_envs
        self._seeds = [None] * count if seed is None else list(range(seed * count, (seed + 1) * count))
        return self._seeds

    def reset(self) -> np.ndarray:
        seeds: Any = None if self._seeds[0] is None else self._seeds
        observations, info = self.envs.reset(seed=seeds, options=self._options[0] or None)
        self.reset_infos = self._split(info)
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self.envs.step(self._actions)
        ends = terminated | truncated
        infos = self._split(info)
        if ends.any():
            last_infos = self._split(info.get("final_info", {}))
            for index in np.flatnonzero(ends).tolist():
                self.reset_infos[index], infos[index] = infos[index], last_infos[index]
                infos[index]["terminal_observation"] = info["final_obs"][index]
                infos[index]["TimeLimit.truncated"] = not terminated[index]
        return observations, rewards.astype(np.float32), ends, infos

    def _split(self, info: dict[str, Any]) -> list[dict[str, Any]]:
        """A dict for each copy, from a dict of arrays and their `_key` masks."""
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for key in info if self.keep_info else ():
            if key.startswith(("_", "final_")):
                continue
            values = self._split(info[key]) if isinstance(info[key], dict) else info[key].tolist()
            present = info[f"_{key}"].tolist() if f"_{key}" in info else [True] * self.num_envs
            for row, value, has in zip(infos, values, present, strict=True):
                if has:
                    row[key] = value
        return infos

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> list[Any]:
        return list(self.envs.render() or ())

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """An attribute of the batch as a whole, once for each index."""
        return [getattr(self.envs.unwrapped, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise NotImplementedError("a batch has no separate copies; set the attribute on `.envs`")

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list:
        raise NotImplementedError("a batch has no separate copies; call the method on `.envs`")

    def env_is_wrapped(self, wrapper_class: type[gym.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
