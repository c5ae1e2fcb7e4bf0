"""Gymnasium's vector environments behind Stable-Baselines3's `VecEnv`."""

import time
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.monitor import Monitor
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

    An episode's last `info` has `Monitor`'s record of it. With `keep_info=False`, each `info` holds only what
    SB3 needs at an episode's end, which is much faster.
    """

    def __init__(self, envs: VectorEnv, keep_info: bool = True) -> None:
        if envs.metadata.get("autoreset_mode") != AutoresetMode.SAME_STEP:
            raise ValueError("SB3 needs a vector environment with autoreset_mode=AutoresetMode.SAME_STEP")
        if isinstance(envs.single_observation_space, gym.spaces.Dict | gym.spaces.Tuple):
            raise ValueError("SB3VecEnv takes array observations; flatten Dict and Tuple ones first")
        self.envs = envs
        self.keep_info = keep_info
        self._returns, self._lengths = np.zeros(envs.num_envs), np.zeros(envs.num_envs, int)
        self._made_at, self._was_reset = time.monotonic(), False
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Seed the next reset. SB3's own `seed + i` would give neighbouring seeds nearly the same copies."""
        count = self.num_envs
        self._seeds = [None] * count if seed is None else list(range(seed * count, (seed + 1) * count))
        return self._seeds

    def reset(self) -> np.ndarray:
        seeds: Any = None if self._seeds[0] is None else self._seeds
        if all(options is self._options[0] or not (options or self._options[0]) for options in self._options):
            observations, info = self.envs.reset(seed=seeds, options=dict(self._options[0]) or None)
            self.reset_infos = self._split(info)
        else:
            if not self._was_reset:  # a vector environment resets a part only after the whole
                self.envs.reset(seed=seeds)
            for index, options in enumerate(self._options):
                only = np.arange(self.num_envs) == index
                observations, info = self.envs.reset(seed=seeds, options={**options, "reset_mask": only})
                self.reset_infos[index] = self._split(info)[index]
        self._returns[:], self._lengths[:], self._was_reset = 0, 0, True
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self.envs.step(self._actions)
        ends = terminated | truncated
        infos = self._split(info)
        self._returns += rewards
        self._lengths += 1
        if ends.any():
            seconds = round(time.monotonic() - self._made_at, 6)
            last_infos = self._split(info.get("final_info", {}))
            for index in np.flatnonzero(ends).tolist():
                self.reset_infos[index], infos[index] = infos[index], last_infos[index]
                infos[index]["terminal_observation"] = info["final_obs"][index]
                infos[index]["TimeLimit.truncated"] = not terminated[index]
                record = {"r": self._returns.item(index), "l": self._lengths.item(index), "t": seconds}
                infos[index]["episode"] = record
            self._returns[ends], self._lengths[ends] = 0, 0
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
        """Each copy's attribute. Copies in a native batch share those that are not about their episode."""
        batch: Any = self.envs.unwrapped
        rows = self._get_indices(indices)
        if isinstance(batch, SyncVectorEnv):
            return [batch.envs[row].get_wrapper_attr(attr_name) for row in rows]
        if isinstance(batch, gym.vector.AsyncVectorEnv):
            values = batch.get_attr(attr_name)
            return [values[row] for row in rows]
        views = [batch.view(row % self.num_envs) if hasattr(batch, "view") else None for row in rows]
        shared = f"single_{attr_name}" if attr_name.endswith("_space") else attr_name
        return [
            getattr(view, attr_name) if hasattr(view, attr_name) else getattr(batch, shared) for view in views
        ]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        for env in self._separate_copies(f"set {attr_name}", indices):
            env.set_wrapper_attr(attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list:
        batch: Any = self.envs.unwrapped
        if not (hasattr(batch, "view") and hasattr(batch.view(0), method_name)):
            self._separate_copies(f"call {method_name}", indices)
        return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(self, wrapper_class: type[gym.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        """Every copy counts as wrapped in `Monitor`, since its episodes are recorded here."""
        if wrapper_class is Monitor or not isinstance(self.envs.unwrapped, SyncVectorEnv):
            return [wrapper_class is Monitor for _ in self._get_indices(indices)]
        return [is_wrapped(env, wrapper_class) for env in self._separate_copies("look for wrappers", indices)]

    def _separate_copies(self, purpose: str, indices: VecEnvIndices) -> list[gym.Env]:
        batch = self.envs.unwrapped
        if not isinstance(batch, SyncVectorEnv):
            raise NotImplementedError(
                f"cannot {purpose} on one copy in a {type(batch).__name__}: wrap a SyncVectorEnv instead"
            )
        return [batch.envs[row] for row in self._get_indices(indices)]
