"""Environments as the runner makes them, and the seeds that keep training, tuning and testing apart."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import gymnasium as gym
from gymnasium.vector import AutoresetMode, VectorEnv

from cds_gym._support.batch import entry_point, is_native, make_batch

RUN_SEEDS = 100_000  # each run has this many seeds for training, and as many for validating as it trains
FIRST_SEED = {"train": 0, "selection": 10**9, "validation": 2 * 10**9, "test": 3 * 10**9}
_NESTED = gym.spaces.Dict | gym.spaces.Tuple


def episode_seeds(split: str, count: int) -> range:
    """The seeds of the first `count` test or validation episodes, the same for every run."""
    return range(FIRST_SEED[split], FIRST_SEED[split] + count)


def run_seeds(purpose: str, seed: int) -> range:
    """A run's own seeds: to "train" on, or for the "selection" of a policy by `Training.validate`."""
    return range(FIRST_SEED[purpose] + seed * RUN_SEEDS, FIRST_SEED[purpose] + (seed + 1) * RUN_SEEDS)


@dataclass(frozen=True)
class EnvSource:
    """Makes an environment for each split. With `discrete`, in its `Discrete` form if it has one."""

    id: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    discrete: bool = False

    @cached_property
    def native(self) -> bool:
        """Whether many copies step at about the cost of one."""
        if not is_native(self.id) or "max_episode_steps" in self.settings:
            return False
        options = getattr(entry_point(self.id), "Options", None)
        return options is None or options.read(self._keywords("test"))[1] == "table"

    def make(self, split: str) -> gym.Env:
        """One environment with array observations. A wrong id or setting raises ValueError."""
        try:
            env = gym.make(self.id, **self._keywords(split))
        except (gym.error.Error, ImportError, TypeError) as error:
            reason = str(error).partition(" was raised from")[0]
            raise ValueError(f"cannot make {self.id}: {reason} (`cds-gym list` shows the choices)") from error
        return gym.wrappers.FlattenObservation(env) if isinstance(env.observation_space, _NESTED) else env

    def make_batch(self, split: str, count: int, mode: AutoresetMode) -> VectorEnv:
        """`count` copies of what `make` gives."""
        envs = make_batch(self.id, count, mode, **self._keywords(split))
        if isinstance(envs.single_observation_space, _NESTED):
            return gym.vector.SyncVectorEnv([lambda: self.make(split)] * count, autoreset_mode=mode)
        return envs

    def _keywords(self, split: str) -> dict[str, Any]:
        creator = entry_point(self.id)
        keywords = dict(getattr(creator, "discrete_settings", {}) if self.discrete else {}) | {
            **self.settings
        }
        if "split" in inspect.signature(getattr(creator, "Options", creator)).parameters:
            if "split" in keywords:
                raise ValueError("the runner sets an environment's split itself; leave that setting out")
            keywords["split"] = split
        return keywords
