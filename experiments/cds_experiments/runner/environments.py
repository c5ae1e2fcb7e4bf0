"""Environments as the runner makes them, and the seeds that keep training, tuning and testing apart."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import gymnasium as gym
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

from cds_agents.agent import Agent
from cds_experiments.runner.flattening import NESTED, NumericInfo, flattened
from cds_gym._support.batch import entry_point, is_native, make_batch
from cds_gym.task import Task

RUN_SEEDS = 100_000  # each run has this many seeds for training, and as many for validating as it trains
FIRST_SEED = {"train": 0, "selection": 10**9, "validation": 2 * 10**9, "test": 3 * 10**9}


def episode_seeds(split: str, count: int) -> range:
    """The seeds of the first `count` test or validation episodes, the same for every run."""
    return range(FIRST_SEED[split], FIRST_SEED[split] + count)


def run_seeds(purpose: str, seed: int) -> range:
    """A run's own seeds: to "train" on, or for the "selection" of a policy by `Training.validate`."""
    return range(FIRST_SEED[purpose] + seed * RUN_SEEDS, FIRST_SEED[purpose] + (seed + 1) * RUN_SEEDS)


@dataclass(frozen=True)
class EnvSource:
    """Makes an environment for each split, in those of `forms` that it offers (see `cds_gym.task`)."""

    id: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    forms: tuple[str, ...] = ()

    @cached_property
    def task(self) -> Task:
        """How agents are compared on it."""
        with self.make("test") as env:
            task = Task.of(env)
        return task

    @cached_property
    def native(self) -> bool:
        """Whether many copies step at about the cost of one."""
        return is_native(self.id) and "max_episode_steps" not in self.settings and self.task.cheap_batches

    def make(self, split: str) -> gym.Env:
        """One environment with array observations and actions. A wrong id or setting raises ValueError."""
        try:
            return flattened(gym.make(self.id, **self._keywords(split)))
        except (gym.error.Error, ImportError, TypeError) as error:
            reason = str(error).partition(" was raised from")[0]
            raise ValueError(f"cannot make {self.id}: {reason} (`cds-gym list` shows the choices)") from error

    def make_batch(self, split: str, count: int, mode: AutoresetMode) -> VectorEnv:
        """`count` copies of what `make` gives."""
        if is_native(self.id):
            envs = make_batch(self.id, count, mode, **self._keywords(split))
            if not any(isinstance(space, NESTED) for space in (envs.observation_space, envs.action_space)):
                return envs
        return SyncVectorEnv([lambda: NumericInfo(self.make(split))] * count, autoreset_mode=mode)

    def _keywords(self, split: str) -> dict[str, Any]:
        creator = entry_point(self.id)
        keywords: dict[str, Any] = {}
        for settings in (*(getattr(creator, f"{form}_settings", {}) for form in self.forms), self.settings):
            keywords |= settings
        if "split" in inspect.signature(getattr(creator, "Options", creator)).parameters:
            if "split" in keywords:
                raise ValueError("the runner sets an environment's split itself; leave that setting out")
            keywords["split"] = split
        return keywords


def forms_for(agent: type[Agent]) -> tuple[str, ...]:
    """The forms of an environment that `agent` needs."""
    needs = {
        "discrete": agent.needs_discrete or agent.action_spaces == (gym.spaces.Discrete,),
        "box": agent.action_spaces == (gym.spaces.Box,),
        "blind": agent.blind,
    }
    return tuple(form for form, needed in needs.items() if needed)
