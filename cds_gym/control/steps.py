"""The compiled entry points: one step of one environment, and one step of many."""

from typing import Any

import numpy as np

from cds_gym.control.cycle import command, settle
from cds_gym.control.lookup import look_up
from cds_gym.kernels import kernel

# What `settle_all` reports: its rows of floats and of flags, and the focus levels. All but the reward are info.
FLOATS = ("reward", "ber", "rate", "net_rate", "power_db")
FLAGS = ("truncated", "decoded", "outage", "rerouted")


@kernel
def step_one(
    constants: np.ndarray,
    settings: np.ndarray,
    noise_terms: np.ndarray,
    cells: np.ndarray,
    states: np.ndarray,
    action: int,
    observation: np.ndarray,
) -> tuple[Any, ...]:
    """A cycle of the only state at `table` fidelity. Returns FLOATS, the focus level and FLAGS."""
    fixed, state = constants[0], states[0]
    command(fixed, settings, noise_terms, state, action)
    look_up(fixed, cells, settings[state.setting], state)
    return settle(fixed, settings[state.setting], state, observation)


@kernel
def command_all(
    constants: np.ndarray,
    settings: np.ndarray,
    noise_terms: np.ndarray,
    states: np.ndarray,
    actions: np.ndarray,
) -> bool:
    """Apply each state's action. If any is illegal, apply none and return False."""
    fixed, legal = constants[0], True
    for i in range(len(states)):
        legal &= np.uint64(actions[i]) < np.uint64(fixed.actions)
    if legal:
        for i in range(len(states)):
            command(fixed, settings, noise_terms, states[i], actions[i])
    return legal


@kernel
def look_up_all(constants: np.ndarray, settings: np.ndarray, cells: np.ndarray, states: np.ndarray) -> None:
    """Measure each state's block from the table."""
    fixed = constants[0]
    for i in range(len(states)):
        look_up(fixed, cells, settings[states[i].setting], states[i])


@kernel
def settle_all(
    constants: np.ndarray,
    settings: np.ndarray,
    states: np.ndarray,
    observations: np.ndarray,
    floats: np.ndarray,
    focus: np.ndarray,
    flags: np.ndarray,
) -> None:
    """Settle each state's measured cycle."""
    fixed = constants[0]
    for i in range(len(states)):
        (
            floats[0, i], floats[1, i], floats[2, i], floats[3, i], floats[4, i], focus[i],
            flags[0, i], flags[1, i], flags[2, i], flags[3, i],
        ) = settle(fixed, settings[states[i].setting], states[i], observations[i])  # fmt: skip
