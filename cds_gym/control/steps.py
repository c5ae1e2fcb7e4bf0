"""The compiled entry points: one step of one environment, and one step of many."""

from typing import Any

import numpy as np

from cds_gym.control.cycle import command, settle
from cds_gym.control.lookup import look_up
from cds_gym.control.world import record
from cds_gym.kernels import lean_kernel

INFO = record(
    ber="f8", rate="f8", net_rate="f8", power_db="f8", focus="i8", decoded="?", outage="?", rerouted="?"
)


@lean_kernel
def step_one(
    constants: np.ndarray,
    settings: np.ndarray,
    noise_terms: np.ndarray,
    cells: np.ndarray,
    states: np.ndarray,
    action: int,
    observation: np.ndarray,
) -> tuple[Any, ...]:
    """A cycle of the only state at `table` fidelity. Returns the reward, the truncation and INFO."""
    fixed, state = constants[0], states[0]
    command(fixed, settings, noise_terms, state, action)
    look_up(fixed, cells, settings[state.setting], state)
    return settle(fixed, settings[state.setting], state, observation)


@lean_kernel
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
        legal &= (actions[i] >= 0) & (actions[i] < fixed.actions)
    if legal:
        for i in range(len(states)):
            command(fixed, settings, noise_terms, states[i], actions[i])
    return legal


@lean_kernel
def look_up_all(constants: np.ndarray, settings: np.ndarray, cells: np.ndarray, states: np.ndarray) -> None:
    """Measure each state's block from the table."""
    fixed = constants[0]
    for i in range(len(states)):
        look_up(fixed, cells, settings[states[i].setting], states[i])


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
    """Settle each state's measured cycle."""
    fixed = constants[0]
    for i in range(len(states)):
        info = infos[i]
        (
            rewards[i], truncated[i],
            info.ber, info.rate, info.net_rate, info.power_db, info.focus,
            info.decoded, info.outage, info.rerouted,
        ) = settle(fixed, settings[states[i].setting], states[i], observations[i])  # fmt: skip
