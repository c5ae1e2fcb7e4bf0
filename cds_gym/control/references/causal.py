"""The causal reference: a controller that has the true table and knows the hidden link up to the last cycle.

Before each cycle it solves the control problem of that link by value iteration over the setting and whether
the last block decoded, so it counts the harm of stale and starved models. The next drift widens each error's
deviation, and the next jump is a draw from the whole scenario.
"""

from typing import Any

import numpy as np
from numpy import float32

from cds_gym._support.kernels import inline, kernel
from cds_gym.control.cycle import advance, channel_point, payoff
from cds_gym.control.references.oracle import chance_of_decoding
from cds_gym.control.steps import step_one
from cds_gym.control.tables.lookup import Statistic, expected, interpolate, locate_cell
from cds_gym.spec import HOLD, Field

# A plan takes the link as fixed. Where it drifts, a gain is soon gone, and a short view keeps the plan from
# chasing it. Of those tried, these did best on validation episodes of both environments.
DRIFT_HORIZON, DRIFT_DISCOUNT = 16, 0.8
HORIZON = 64  # cycles
_JUMPS_TRIED = 64


@inline
def _error(
    fixed: Any, cells: np.ndarray, setting: Any, probe: Any, point: Any, model: Any, decoded: int
) -> Any:
    """The mean and deviation of the log10 error at a channel point, with labels from the point `model`."""
    (probe.noise, probe.memory), (probe.model_noise, probe.model_memory), probe.history = (
        point,
        model,
        decoded,
    )
    locate_cell(fixed, cells, setting.focus, probe)
    interpolate(cells, probe)
    return expected(probe, Statistic.ERROR), expected(probe, Statistic.ERROR_DEVIATION)


@kernel
def _chances_after_jump(
    constants: np.ndarray, settings: np.ndarray, terms: np.ndarray, cells: np.ndarray, probes: np.ndarray
) -> Any:
    """Each setting's chance of decoding on a link drawn anew, at best. No draw is the episode's own."""
    fixed, probe, chances = constants[0], probes[0], np.zeros(len(settings), float32)
    for key in range(_JUMPS_TRIED):
        probe.key, probe.cycle, probe.chosen_episode = key, 0, 0
        advance(fixed, probe)
        for i, setting in enumerate(settings):
            point = channel_point(fixed, setting, terms, probe)
            error, deviation = _error(fixed, cells, setting, probe, point, point, 1)
            chances[i] += chance_of_decoding(setting.log_threshold - error, deviation) / _JUMPS_TRIED
    return chances


@inline
def _drift_variance(fixed: Any, setting: Any, terms: np.ndarray, cells: np.ndarray, probe: Any) -> float32:
    """What one cycle's drift adds to the variance of the log10 error, to first order."""
    noise_share, memory_share, variance = probe.noise_share, probe.memory_share, float32(0)
    here = channel_point(fixed, setting, terms, probe)
    error = _error(fixed, cells, setting, probe, here, here, 1)[0]
    for noise_step, memory_step in ((1, 0), (-1, 0), (0, 1), (0, -1)):
        probe.noise_share = min(max(noise_share + noise_step * fixed.drift, 0), 1)
        probe.memory_share = min(max(memory_share + memory_step * fixed.drift, 0), 1)
        there = channel_point(fixed, setting, terms, probe)
        variance += (_error(fixed, cells, setting, probe, there, here, 1)[0] - error) ** 2 / 2
    probe.noise_share, probe.memory_share = noise_share, memory_share
    return variance


@kernel
def _outlook(
    constants: np.ndarray,
    settings: np.ndarray,
    terms: np.ndarray,
    cells: np.ndarray,
    probes: np.ndarray,
    after_jump: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The chance of decoding and the expected reward [setting, last block decoded, action] on a link."""
    fixed, probe = constants[0], probes[0]
    points = [channel_point(fixed, setting, terms, probe) for setting in settings]
    drift = [_drift_variance(fixed, setting, terms, cells, probe) for setting in settings]
    chances = np.empty((len(settings), 2, fixed.actions), float32)
    rewards = np.empty_like(chances)
    for i, decoded, action in np.ndindex(chances.shape):
        j = settings[i].after[action]
        target, switched = settings[j], settings[j].rate_index != settings[i].rate_index
        error, deviation = _error(fixed, cells, target, probe, points[j], points[i], decoded)
        chance = chance_of_decoding(target.log_threshold - error, np.sqrt(deviation**2 + drift[j]))
        chance += fixed.jump_probability * (after_jump[j] - chance)
        chances[i, decoded, action] = chance
        rewards[i, decoded, action] = payoff(fixed, target, probe.price_share, chance, switched)
    return chances, rewards


@kernel
def _best_actions(
    after: np.ndarray, chances: np.ndarray, rewards: np.ndarray, cycles: int, discount: float
) -> Any:
    """The best first of `cycles` actions [setting, last block decoded], if the link stays as it is."""
    values, actions = np.zeros(chances.shape[:2], float32), np.empty(chances.shape[:2], np.int64)
    for _ in range(cycles):
        later = values * float32(discount)
        for i, decoded in np.ndindex(values.shape):
            best, choice = float32(-np.inf), HOLD
            for action in range(chances.shape[2]):
                j, chance = after[i, action], chances[i, decoded, action]
                value = rewards[i, decoded, action] + later[j, 0] + chance * (later[j, 1] - later[j, 0])
                if value > best:
                    best, choice = value, action
            values[i, decoded], actions[i, decoded] = best, choice
    return actions


def play(
    constants: np.ndarray,
    settings: np.ndarray,
    terms: np.ndarray,
    cells: Any,
    states: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each action and reward in the episode of `states[0]`. It plays on that state: pass a copy."""
    cycles, state, observation = int(constants["cycles"][0]), states[0], np.empty(len(Field), float32)
    horizon, discount = (DRIFT_HORIZON, DRIFT_DISCOUNT) if constants["drift"][0] else (HORIZON, 1.0)
    discount *= 1 - float(constants["jump_probability"][0])
    after_jump = _chances_after_jump(constants, settings, terms, cells.models, states.copy())
    after = np.ascontiguousarray(settings["after"])
    state.episode, state.cycle = state.episode - 1, cycles
    step_one(constants, settings, terms, *cells, states, HOLD, observation)
    actions, rewards = np.empty(cycles, np.int64), np.empty(cycles)
    for cycle in range(cycles):
        outlook = _outlook(constants, settings, terms, cells.models, states.copy(), after_jump)
        best = _best_actions(after, *outlook, min(cycles - cycle, horizon), discount)
        actions[cycle] = best[state.setting, state.history & 1]
        rewards[cycle] = step_one(constants, settings, terms, *cells, states, actions[cycle], observation)[0]
    return actions, rewards
