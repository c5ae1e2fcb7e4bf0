"""Gymnasium's seeding and autoreset, around a batch of episodes that steps in one compiled loop."""

from collections.abc import Mapping, Sequence
from functools import cache
from numbers import Integral
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from cds_gym._support.checks import one_of, reset_options, whole
from cds_gym._support.threads import thread_map
from cds_gym._support.time_limit import OwnTimeLimit

_ASSIGNED = -1  # Gymnasium's `np_random_seed` once a user has assigned `np_random`


class Outcome(NamedTuple):
    """One cycle of each episode, in new arrays."""

    observations: np.ndarray
    rewards: np.ndarray
    truncated: np.ndarray
    info: dict[str, np.ndarray]


class Episodes:
    """Independent episodes of `cycles` steps. `states` holds each one's `seed`, `episode` and `cycle`."""

    observation_space: gym.spaces.Box
    action_space: Any

    def __init__(self, state: np.dtype, count: int, cycles: int, most_cycles: int | None) -> None:
        unlimited = most_cycles in (None, -1)  # as in `gym.make`
        self.cycles = cycles if unlimited else min(cycles, whole("max_episode_steps", most_cycles, 1, 2**62))
        self.states, self.started = np.zeros(count, state), np.zeros(count, bool)

    def rewind(self, row: int, seed: int | None) -> None:
        """Make the next cycle of a row begin an episode: a seed's first, or with None the next."""
        states = self.states
        if seed is not None or not self.started[row]:
            states["seed"][row] = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]
            states["episode"][row] = 0
        states["cycle"][row], self.started[row] = self.cycles, True

    def single_seed(self, env: gym.Env, seed: int | None) -> int | None:
        """What to `rewind` a single environment to, once its `gym.Env.reset` has been given `seed`."""
        if seed is None and env.np_random_seed == _ASSIGNED:
            return int(env.np_random.integers(2**63))
        return seed if self.started[0] else env.np_random_seed

    def begin(self, rows: np.ndarray) -> Outcome:
        """Run the first cycles of `rows`, whose episodes are over or rewound."""
        raise NotImplementedError

    def step(self, actions: np.ndarray) -> Outcome:
        """One cycle of every row. A row whose episode is over begins its next instead."""
        raise NotImplementedError


class NativeVectorEnv(OwnTimeLimit, gym.vector.VectorEnv):
    """Gives what `SyncVectorEnv` gives, and does not render."""

    metadata: dict[str, Any] = {"render_modes": [], "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012
    _option_names: Sequence[str] = ()  # of `reset`, which `_rewind` reads

    def __init__(self, episodes: Episodes, autoreset_mode: AutoresetMode | str, render_mode: None) -> None:
        if render_mode is not None:
            raise ValueError("the native vector environment does not render: use vectorization_mode='sync'")
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        one_of("autoreset_mode", self.autoreset_mode, (AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP))
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self._episodes, self.num_envs, self.episode_steps = episodes, len(episodes.states), episodes.cycles
        self.single_observation_space = episodes.observation_space
        self.single_action_space = episodes.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._everywhere = np.ones(self.num_envs, bool)
        self._observations: np.ndarray | None = None

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Reset all, or those of `options["reset_mask"]`. Environment i gets the seed `seed + i`."""
        options = reset_options(options, "reset_mask", *self._option_names)
        seeds: Any = seed
        if seed is None and self.np_random_seed == _ASSIGNED:
            seeds = self.np_random.integers(2**63, size=self.num_envs).tolist()
        elif seed is None:
            seeds = [None] * self.num_envs
        elif isinstance(seed, Integral):
            super().reset(seed=whole("seed", seed, 0, 2**128))
            seeds = range(int(seed), int(seed) + self.num_envs)
        mask = np.asarray(options.get("reset_mask", self._everywhere), bool)
        if np.shape(seeds) != mask.shape or mask.shape != (self.num_envs,):
            raise ValueError(f"a list of seeds, and a reset_mask, must have {self.num_envs} entries")
        if self._observations is None and not mask.all():
            raise gym.error.ResetNeeded("the first reset() must reset every environment")
        rows = np.flatnonzero(mask)
        self._rewind(rows, seeds, options)
        outcome = self._episodes.begin(rows)
        self._observations = _merged(self._observations, rows, outcome.observations)
        info = {
            key: _merged(np.zeros(self.num_envs, values.dtype), rows, values)
            for key, values in outcome.info.items()
        }
        return self._observations.copy(), _masked(info, mask)

    def _rewind(self, rows: np.ndarray, seeds: Sequence[int | None], options: Mapping[str, Any]) -> None:
        for row in rows.tolist():
            self._episodes.rewind(row, seeds[row])

    def _checked(self, actions: Any) -> np.ndarray:
        """The actions as the episodes take them, if their kind and shape are right."""
        raise NotImplementedError

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Run one cycle of every environment."""
        actions = self._checked(actions)
        if self._observations is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        observations, rewards, truncated, info = self._episodes.step(actions)
        endings: dict[str, Any] = {}
        if self.autoreset_mode is AutoresetMode.SAME_STEP and truncated.any():
            rows = np.flatnonzero(truncated)
            final = np.full(self.num_envs, None, object)
            for row in rows:
                final[row] = observations[row]
            final_info = {
                key: np.where(truncated, values, values.dtype.type(0)) for key, values in info.items()
            }
            endings = _masked({"final_obs": final, "final_info": _masked(final_info, truncated)}, truncated)
            begun = self._episodes.begin(rows)
            observations = _merged(observations, rows, begun.observations)
            info = {key: _merged(values, rows, begun.info[key]) for key, values in info.items()}
        self._observations = observations.copy()
        info = _masked(info, self._everywhere)
        info.update(endings)
        return observations, rewards, np.zeros(self.num_envs, bool), truncated, info

    def view(self, index: int) -> Any:
        """One environment's spaces, rules and references."""
        raise NotImplementedError

    def oracle_returns(self) -> np.ndarray:
        """Each environment's `oracle_return()`."""
        return np.array(thread_map(lambda row: self.view(row).oracle_return(), range(self.num_envs)))


def _merged(old: np.ndarray | None, rows: np.ndarray, new: np.ndarray) -> np.ndarray:
    """A copy of `old` with `new` in `rows`."""
    if old is None:
        return new
    merged = old.copy()
    merged[rows] = new
    return merged


def _masked(info: dict[str, Any], mask: np.ndarray) -> dict[str, Any]:
    """Add Gymnasium's `_key` entries, which say which environments have each key."""
    info.update(zip(_mask_keys(tuple(info)), mask[None].repeat(len(info), axis=0), strict=False))
    return info


@cache
def _mask_keys(keys: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"_{key}" for key in keys)
