"""Many copies of any Gymnasium environment, natively batched where that changes no episode."""

import inspect
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator
from gymnasium.vector import AutoresetMode, VectorEnv

from cds_gym._support.checks import whole

MAX_ENVS = 65_536


def entry_point(env_id: str, vector: bool = False) -> Any:
    """The class or function that builds `env_id`, which may be `module:id`; None if there is none."""
    module, _, name = env_id.rpartition(":")
    if module:
        __import__(module)
    spec = gym.spec(name)
    creator = spec.vector_entry_point if vector else spec.entry_point
    return load_env_creator(creator) if isinstance(creator, str) else creator


def is_native(env_id: str) -> bool:
    """Whether `env_id` has a batched form that can stand in for `SyncVectorEnv`, as this suite's can.

    Gymnasium's own batched environments cannot: they have one autoreset mode, and one seed for all copies.
    """
    creator = entry_point(env_id, vector=True)
    return creator is not None and "autoreset_mode" in inspect.signature(creator).parameters


def make_batch(env_id: str, count: int, autoreset_mode: AutoresetMode, **settings: Any) -> VectorEnv:
    """`count` copies of an environment, whose `reset` takes a list of seeds."""
    whole("the number of environments", count, 1, MAX_ENVS)
    if is_native(env_id) and settings.get("render_mode") is None:
        return gym.make_vec(env_id, count, autoreset_mode=autoreset_mode, **settings)
    copies = [lambda: gym.make(env_id, **settings)] * count
    return gym.vector.SyncVectorEnv(copies, autoreset_mode=autoreset_mode)
