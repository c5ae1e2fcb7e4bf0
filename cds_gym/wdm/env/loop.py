"""A batch of episodes on one network. The single and the vector environment each hold one."""

import math
from dataclasses import asdict
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from cds_gym._support.vector import Episodes, Outcome
from cds_gym.wdm.env import cycle
from cds_gym.wdm.env.options import Plant
from cds_gym.wdm.env.rules import COMMAND_SIZES, SNR_LIMIT, START_MARGIN_DB, LightpathField, NetworkRules

_BOUNDS = {LightpathField.POWER: (-1, 1)} | dict.fromkeys(
    (LightpathField.SNR, LightpathField.MARGIN), (-SNR_LIMIT, SNR_LIMIT)
)


class Tables(NamedTuple):
    """A `Plant` as the compiled loops read it."""

    constants: np.ndarray
    modes: np.ndarray
    uncancelled: np.ndarray
    plans: np.ndarray
    amplifiers: np.ndarray
    neighbours: np.ndarray
    recorded_db: np.ndarray


class NetworkLoop(Episodes):
    """`count` independent episodes of one problem."""

    def __init__(self, plant: Plant, count: int, most_cycles: int | None = None) -> None:
        super().__init__(cycle.STATE, count, plant.rules.cycles, most_cycles)
        self.plant, self.rules = plant, plant.rules
        self.tables = _tables(plant, self.cycles)
        self.links = np.zeros((count, plant.noise.amplifiers.shape[1] if plant.noise else 0), cycle.LINK)
        self.paths = np.zeros((count, self.rules.count), cycle.LIGHTPATH)
        self.observation_space, self.action_space = spaces(self.rules, self.rules.count)
        self._kinds = "iuf" if self.rules.continuous else "iu"
        self._width, self._action_type = self.rules.count * self.rules.commands, self.action_space.dtype

    def begin(self, rows: np.ndarray) -> Outcome:
        parts = self.states[rows], self.links[rows], self.paths[rows]
        observations, results = self.run(np.zeros((len(rows), self._width), self._action_type), *parts)
        self.states[rows], self.links[rows], self.paths[rows] = parts
        return _outcome(observations, results, np.zeros(len(rows), bool))

    def step(self, actions: np.ndarray) -> Outcome:
        observations, results = self.run(actions, self.states, self.links, self.paths)
        return _outcome(observations, results, self.states["cycle"] == self.cycles)

    def checked(self, actions: Any, shape: tuple[int, ...]) -> np.ndarray:
        """Actions of the right kind and `shape`, as [episodes, commands]. `run` checks their values."""
        actions = np.asarray(actions)
        if actions.shape != shape or actions.dtype.kind not in self._kinds:
            kind = "numbers" if self.rules.continuous else "whole numbers"
            raise ValueError(
                f"an action must be {kind} of shape {shape}, not {actions.dtype} {actions.shape}"
            )
        return np.ascontiguousarray(actions, self._action_type).reshape(-1, self._width)

    def run(self, actions: np.ndarray, *episodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A cycle of some states, links and lightpaths: the observations, and `info` with the reward."""
        observations = np.empty((len(actions), self.observation_space.shape[0]), np.float32)
        results = np.empty((len(actions), len(cycle.INFO_KEYS) + 1))
        if not cycle.run_cycles(*self.tables, *episodes, actions, observations, results):
            raise ValueError(f"each lightpath's part of an action must lie in {spaces(self.rules, 1)[1]}")
        return observations, results


def spaces(rules: NetworkRules, lightpaths: int) -> tuple[gym.spaces.Box, Any]:
    """The observations and the actions of so many lightpaths, one after the other."""
    ends = np.array([_BOUNDS.get(field, (0, 1)) for field in LightpathField] * lightpaths, np.float32)
    observations, sizes = gym.spaces.Box(*ends.T), COMMAND_SIZES[: rules.commands]
    if rules.continuous:
        return observations, gym.spaces.Box(-1, 1, (len(sizes) * lightpaths,))
    return observations, gym.spaces.MultiDiscrete(list(sizes) * lightpaths)


def _outcome(observations: np.ndarray, results: np.ndarray, truncated: np.ndarray) -> Outcome:
    *values, rewards = results.T.copy()
    return Outcome(observations, rewards, truncated, dict(zip(cycle.INFO_KEYS, values, strict=True)))


def _records(kind: np.dtype, count: int, **columns: Any) -> np.ndarray:
    records = np.zeros(count, kind)
    for name, values in columns.items():
        records[name] = values
    return records


def _tables(plant: Plant, cycles: int) -> Tables:
    rules, noise, kept = plant.rules, plant.noise, math.exp(-1 / plant.disturbances.memory_cycles)
    constants = _records(
        cycle.CONSTANTS,
        1,
        **asdict(plant.disturbances),
        **{name: getattr(rules, name) for name in ("switch_cost", "outage_cost", "max_price", "continuous")},
        transceiver_snr_db=plant.transceiver_snr_db,
        planned_dbm=rules.network.grid.power_dbm if rules.network else 0,
        kept=kept,
        renewed=math.sqrt(1 - kept**2),
        top_tbps=rules.modes[-1].rate_gbps / 1e3,
        cycles_a_day=24 / rules.step_hours,
        cycles=cycles,
        recorded=rules.rate_only,
    )
    start_mode = rules.best_mode(rules.planned_snr_db - START_MARGIN_DB)
    plans = _records(cycle.PLAN, rules.count, planned_db=rules.planned_snr_db, start_mode=start_mode)
    amplifiers = neighbours = np.zeros(0, cycle.TERM)
    if noise:
        plans["own"], plans["fixed"] = noise.own, noise.fixed
        plans["links_end"], plans["neighbours_end"] = noise.amplifiers.indptr[1:], noise.cross.indptr[1:]
        amplifiers, neighbours = (
            _records(cycle.TERM, matrix.nnz, place=matrix.indices, noise=matrix.data)
            for matrix in (noise.amplifiers, noise.cross)
        )
    return Tables(
        constants,
        _records(cycle.MODE, len(rules.modes), worth=rules.worth, required_db=rules.required_snr_db),
        (1 - rules.cancelled).astype(np.float32),
        plans,
        amplifiers,
        neighbours,
        np.zeros((0, 0), np.float32) if plant.recorded_db is None else plant.recorded_db,
    )
