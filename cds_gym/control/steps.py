"""The compiled entry points: a whole cycle of one state or of many, and each of its stages.

A stage is several short loops, so that the processor works on many states at once.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import typeof
from numba.extending import is_jitted

from cds_gym._support.draws import record
from cds_gym._support.kernels import inline, lean_kernel
from cds_gym.control.cycle import advance, command, meet_channel, observe, outcome, settle
from cds_gym.control.tables.lookup import interpolate, locate_cell, sample

INFO = record(
    **dict.fromkeys(("ber", "rate", "net_rate", "power_db"), "f8"),
    focus="i8",
    **dict.fromkeys(("decoded", "outage", "rerouted"), "?"),
    **dict.fromkeys(("reward_delivery", "reward_focus", "reward_outage", "cost"), "f8"),
)
INFO_KEYS = INFO.names or ()
_BLOCK = 128  # states that stay in the processor's cache through all stages
_LAG = 4  # one state is sampled while the cells of the next few are on their way from memory


@lean_kernel
def step_one(
    constants: np.ndarray,
    settings: np.ndarray,
    noise_terms: np.ndarray,
    cells: np.ndarray,
    nodes: np.ndarray,
    states: np.ndarray,
    action: int,
    observation: np.ndarray,
) -> tuple[Any, ...]:
    """A cycle of the first state at `table` fidelity. Returns the reward, the truncation and INFO."""
    fixed, state = constants[0], states[0]
    command(fixed, settings, state, action)
    setting = settings[state.setting]
    advance(fixed, state)
    meet_channel(fixed, setting, noise_terms, state)
    locate_cell(fixed, cells, setting.focus, state)
    interpolate(cells, state)
    sample(fixed, nodes, state)
    settle(state)
    observe(fixed, setting, state, observation)
    return outcome(fixed, setting, state)


@inline
def _legal(constants: Any, actions: np.ndarray) -> bool:
    legal = True
    for i in range(len(actions)):
        legal &= (actions[i] >= 0) & (actions[i] < constants.actions)
    return legal


@lean_kernel
def command_all(
    constants: np.ndarray,
    settings: np.ndarray,
    noise_terms: np.ndarray,
    states: np.ndarray,
    actions: np.ndarray,
) -> bool:
    """Apply each action and move each channel, or do nothing and return False if an action is illegal."""
    fixed = constants[0]
    if not _legal(fixed, actions):
        return False
    for i in range(len(states)):
        command(fixed, settings, states[i], actions[i])
        advance(fixed, states[i])
    for i in range(len(states)):
        meet_channel(fixed, settings[states[i].setting], noise_terms, states[i])
    return True


@lean_kernel
def look_up_all(
    constants: np.ndarray, settings: np.ndarray, cells: np.ndarray, nodes: np.ndarray, states: np.ndarray
) -> None:
    """Measure each state's block from the table."""
    fixed, count = constants[0], len(states)
    for i in range(count):
        locate_cell(fixed, cells, settings[states[i].setting].focus, states[i])
    for i in range(count + _LAG):
        if i < count:
            interpolate(cells, states[i])
        if i >= _LAG:
            sample(fixed, nodes, states[i - _LAG])


@lean_kernel
def settle_all(
    constants: np.ndarray,
    settings: np.ndarray,
    states: np.ndarray,
    observations: np.ndarray,
    rewards: np.ndarray,
    truncated: np.ndarray,
    infos: np.ndarray,
) -> None:
    """End each state's measured cycle, and fill a row of each of the last four arrays."""
    fixed = constants[0]
    for i in range(len(states)):
        state, setting, info = states[i], settings[states[i].setting], infos[i]
        settle(state)
        observe(fixed, setting, state, observations[i])
        (
            rewards[i], truncated[i],
            info.ber, info.rate, info.net_rate, info.power_db, info.focus,
            info.decoded, info.outage, info.rerouted,
            info.reward_delivery, info.reward_focus, info.reward_outage, info.cost,
        ) = outcome(fixed, setting, state)  # fmt: skip


@lean_kernel
def step_all(
    constants: np.ndarray,
    settings: np.ndarray,
    noise_terms: np.ndarray,
    cells: np.ndarray,
    nodes: np.ndarray,
    states: np.ndarray,
    actions: np.ndarray,
    observations: np.ndarray,
    rewards: np.ndarray,
    truncated: np.ndarray,
    infos: np.ndarray,
) -> bool:
    """All three stages at `table` fidelity, or none and return False if an action is illegal."""
    if not _legal(constants[0], actions):
        return False
    for first in range(0, len(states), _BLOCK):
        rows = slice(first, first + _BLOCK)
        command_all(constants, settings, noise_terms, states[rows], actions[rows])
        look_up_all(constants, settings, cells, nodes, states[rows])
        settle_all(
            constants, settings, states[rows], observations[rows], rewards[rows], truncated[rows], infos[rows]
        )
    return True


def bound(kernel: Any, arrays: tuple[np.ndarray, ...], examples: tuple[Any, ...]) -> Callable[..., Any]:
    """`partial(kernel, *arrays)` for further arguments like `examples`, with their types checked only now."""
    if is_jitted(kernel):
        kernel = kernel.compile(tuple(map(typeof, (*arrays, *examples))))
    return partial(kernel, *arrays)
