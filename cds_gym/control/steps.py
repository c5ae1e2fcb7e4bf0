"""The compiled entry points: one step of one environment, and one step of many.

Each rule has a loop of its own over a page of states, so that most of them vectorise.
"""

from typing import Any

import numpy as np
from numpy import uint64

from cds_gym._support.kernels import inline, lean_kernel
from cds_gym._support.pages import ROWS, assume_no_overlap, scratch_maker
from cds_gym.control.cycle import advance, command, meet_channel, outcome, settle, state_row
from cds_gym.control.records import record
from cds_gym.control.tables.lookup import look_up
from cds_gym.spec import Field

INFO = record(
    ber="f8", rate="f8", net_rate="f8", power_db="f8", focus="i8", decoded="?", outage="?", rerouted="?"
)
INFO_KEYS = INFO.names or ()
COMMAND, LOOK_UP, SETTLE = 1, 2, 4
_observation_page = scratch_maker(len(Field))
_SHARED_FIELDS = Field.POWER.value  # those before it are in every observation


@inline
def _move_channel(
    constants: Any, settings: np.ndarray, noise_terms: np.ndarray, page: np.ndarray, count: int
) -> None:
    for i in range(count):
        advance(constants, state_row(page, i))
    for i in range(count):
        state = state_row(page, i)
        meet_channel(constants, settings[state.setting], noise_terms, state)


@inline
def _copy_observation(page: np.ndarray, place: int, observation: np.ndarray) -> None:
    for field in range(_SHARED_FIELDS):
        observation[field] = page[field, place]
    if len(observation) > _SHARED_FIELDS:
        observation[_SHARED_FIELDS] = page[_SHARED_FIELDS, place]


@lean_kernel
def step_one(
    constants: np.ndarray,
    settings: np.ndarray,
    noise_terms: np.ndarray,
    cells: np.ndarray,
    pages: np.ndarray,
    action: int,
    observation: np.ndarray,
) -> tuple[Any, ...]:
    """A cycle of the first state at `table` fidelity. Returns the reward, the truncation and INFO."""
    fixed, state, seen = constants[0], state_row(pages[0], 0), _observation_page()
    command(fixed, settings, state, action)
    _move_channel(fixed, settings, noise_terms, pages[0], 1)
    look_up(fixed, cells, pages[0], 1)
    settle(fixed, state, seen[:, 0])
    _copy_observation(seen, 0, observation)
    return outcome(fixed, settings[state.setting], state)


@lean_kernel
def step_many(
    stages: int,
    constants: np.ndarray,
    settings: np.ndarray,
    noise_terms: np.ndarray,
    cells: np.ndarray,
    pages: np.ndarray,
    actions: np.ndarray,
    observations: np.ndarray,
    rewards: np.ndarray,
    truncated: np.ndarray,
    infos: np.ndarray,
) -> bool:
    """Take each state through these `stages` of a cycle, or none and return False if an action is illegal."""
    assume_no_overlap()
    fixed, seen, legal = constants[0], _observation_page(), True
    for i in range(len(actions)):
        legal &= (actions[i] >= 0) & (actions[i] < fixed.actions)
    if not legal:
        return False
    for number in range(len(pages)):
        page, first = pages[number], number * ROWS
        count = min(ROWS, len(actions) - first)
        if stages & COMMAND:
            for i in range(count):
                command(fixed, settings, state_row(page, i), actions[uint64(first + i)])
            _move_channel(fixed, settings, noise_terms, page, count)
        if stages & LOOK_UP:
            look_up(fixed, cells, page, count)
        if stages & SETTLE:
            for i in range(count):
                settle(fixed, state_row(page, i), seen[:, i])
            for i in range(count):
                state, at = state_row(page, i), uint64(first + i)
                _copy_observation(seen, i, observations[at])
                info = infos[at]
                (
                    rewards[at], truncated[at],
                    info.ber, info.rate, info.net_rate, info.power_db, info.focus,
                    info.decoded, info.outage, info.rerouted,
                ) = outcome(fixed, settings[state.setting], state)  # fmt: skip
    return True
