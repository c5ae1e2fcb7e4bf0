"""The rate-and-focus problem as a native Gymnasium vector environment."""

from collections.abc import Mapping, Sequence
from functools import cache
from numbers import Integral
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from cds_gym._support.checks import one_of, reset_options, whole
from cds_gym._support.threads import thread_map
from cds_gym._support.time_limit import OwnTimeLimit
from cds_gym.control import hidden_link
from cds_gym.control.env import ASSIGNED, EpisodeView
from cds_gym.control.loop import Loop
from cds_gym.control.options import Options

MAX_ENVS = 1_000_000
MAX_HELD_FRAMES = 4_000_000  # each loop keeps its last block, except at `table` fidelity: about 4.5 GB
_MODES = (AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP)


class ControlVectorEnv(OwnTimeLimit, gym.vector.VectorEnv):
    """Many `ControlEnv`s in one compiled loop. It gives what `SyncVectorEnv` gives, and does not render."""

    metadata: dict[str, Any] = {"render_modes": [], "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    Options: ClassVar[type[Options]]

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: None = None,
        max_episode_steps: int | None = None,
        **settings: Any,
    ) -> None:
        if render_mode is not None:
            raise ValueError("the native vector environment does not render: use vectorization_mode='sync'")
        setup, fidelity = self.Options.read(settings)
        most = MAX_ENVS if fidelity == "table" else MAX_HELD_FRAMES // setup.rules.frames
        self.num_envs = whole("num_envs", num_envs, 1, most)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        one_of("autoreset_mode", self.autoreset_mode, _MODES)
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self.setup, self.rules = setup, setup.rules
        unlimited = max_episode_steps in (None, -1)  # as in `gym.make`
        most_cycles = None if unlimited else whole("max_episode_steps", max_episode_steps, 1, 2**62)
        self._loop = Loop(setup, fidelity, self.num_envs, most_cycles)
        self.episode_steps = self._loop.cycles
        self.single_observation_space = self._loop.observation_space
        self.single_action_space = self._loop.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._everywhere = np.ones(self.num_envs, bool)
        self._observations: np.ndarray | None = None

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Reset all, or those of `options["reset_mask"]`. Environment i gets the seed `seed + i`.

        Each option that sets the hidden link is one number for all, or a number for each environment.
        """
        options = reset_options(options, "reset_mask", *hidden_link.names(self.setup))
        seeds: Any = seed
        if seed is None and self.np_random_seed == ASSIGNED:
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
        for row, chosen in zip(rows.tolist(), self._chosen_links(options, rows), strict=True):
            self._loop.rewind(row, seeds[row], chosen)
        outcome = self._loop.begin(rows)
        self._observations = _merged(self._observations, rows, outcome.observations)
        info = {
            key: _merged(np.zeros(self.num_envs, values.dtype), rows, values)
            for key, values in outcome.info.items()
        }
        return self._observations.copy(), _masked(info, mask)

    def _chosen_links(self, options: Mapping[str, Any], rows: np.ndarray) -> list[dict[str, Any] | None]:
        links = {name: np.asarray(values) for name, values in options.items() if name != "reset_mask"}
        if not links:
            return [None] * len(rows)
        for name, values in links.items():
            if values.shape not in ((), (self.num_envs,)):
                raise ValueError(
                    f"the option {name} must be one number or {self.num_envs}, not {values.shape}"
                )
        columns = (np.broadcast_to(values, self.num_envs)[rows].tolist() for values in links.values())
        each = (dict(zip(links, values, strict=True)) for values in zip(*columns, strict=True))
        return [hidden_link.as_chosen(self.setup, link) for link in each]

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Run one cycle of every environment."""
        actions = self.rules.commands(actions) if self.rules.action_type == "box" else np.asarray(actions)
        if actions.shape != (self.num_envs,) or actions.dtype.kind not in "iu":
            raise ValueError(f"actions must be in {self.action_space}, not {actions.dtype} {actions.shape}")
        if self._observations is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        observations, rewards, truncated, info = self._loop.step(np.ascontiguousarray(actions, np.int64))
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
            begun = self._loop.begin(rows)
            observations = _merged(observations, rows, begun.observations)
            info = {key: _merged(values, rows, begun.info[key]) for key, values in info.items()}
        self._observations = observations.copy()
        info = _masked(info, self._everywhere)
        info.update(endings)
        return observations, rewards, np.zeros(self.num_envs, bool), truncated, info

    def view(self, index: int) -> EpisodeView:
        """One environment's spaces, rules, references and hidden link."""
        return EpisodeView(self._loop, whole("index", index, 0, self.num_envs - 1))

    def oracle_returns(self) -> np.ndarray:
        """Each environment's `oracle_return()`."""
        return np.array(thread_map(lambda row: self.view(row).oracle_return(), range(self.num_envs)))

    def causal_returns(self) -> np.ndarray:
        """Each environment's `causal_return()`."""
        return np.array(thread_map(lambda row: self.view(row).causal_return(), range(self.num_envs)))

    def hidden_links(self) -> dict[str, np.ndarray]:
        """Each environment's `hidden_link()`, as arrays."""
        if self._observations is None:
            raise gym.error.ResetNeeded("call reset() before hidden_links()")
        return hidden_link.read(self.setup, self._loop.states)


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
