"""The reference: a plan made with the whole hidden path in view, and then played by the ordinary rules.

It is coordinate ascent. One lightpath at a time finds its best path through (mode, focus, power) by dynamic
programming, and pays for what its power does to the others. That ends at a local optimum, so it is no bound.
On telemetry lightpaths do not interact, and the plan is the best one that `MultiDiscrete` actions allow.
"""

from dataclasses import replace
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from numpy import float32 as f32

from cds_gym._support.kernels import inline, kernel
from cds_gym.wdm.env.cycle import INFO_KEYS
from cds_gym.wdm.env.loop import NetworkLoop
from cds_gym.wdm.env.rules import COMMAND_SIZES, MODE_REACH, POWER_STEP_DB, POWER_STEPS

# In each sweep, the weights of two costs of power: a smooth price for the others' noise, which leads away
# from poor optima, and the outages that it would cause as their plans stand.
_SWEEPS = np.array([(1, 0), (1, 0), (1, 0.03), (0.7, 0.1), (0.5, 1), (0.25, 1), (0, 1)], f32)
_UNPRESSED = 0.8  # under this share of the noise that the fastest mode bears, more noise costs nothing
_NEVER, _TIE, _ROUNDING = f32(-1e30), f32(1e-5), f32(1 + 1e-5)


class _Future(NamedTuple):
    """The hidden path as [lightpaths, cycles], in noise over signal at the planned power."""

    amplifiers: np.ndarray
    own: np.ndarray
    fixed: np.ndarray
    ripple_square: np.ndarray
    fluctuation: np.ndarray  # by which the sum of the others is divided


class _Prices(NamedTuple):
    worth: np.ndarray
    needed: np.ndarray  # each mode's least SNR
    uncancelled: np.ndarray
    powers: np.ndarray
    focus: f32
    switch: f32
    outage: f32
    noise: f32


def reference_plan(loop: NetworkLoop, row: int) -> dict[str, np.ndarray]:
    """The reference's `action`, `reward` and `info` in each cycle of a row's episode."""
    if not loop.started[row]:
        raise gym.error.ResetNeeded("call reset() before asking for the reference")
    rules = replace(loop.rules, action_type="discrete")
    replay = NetworkLoop(loop.plant._replace(rules=rules), 1, loop.cycles)
    hold = np.tile(np.array(COMMAND_SIZES[: rules.commands]) // 2, (loop.cycles, rules.count))
    future = _future(replay, *_play(replay, loop.states[row], hold)[1:])
    start = np.zeros((rules.count, 1, 3), np.int64)
    start[:, 0, 0], start[:, 0, 2] = replay.tables.plans["start_mode"], 0 if rules.rate_only else POWER_STEPS
    settings = np.repeat(start, loop.cycles, axis=1)
    sweeps = _SWEEPS[-1:] if rules.rate_only else _SWEEPS
    _ascend(future, _prices(replay), sweeps, *_victims(replay), start[:, 0], settings)
    moves = np.diff(settings, axis=1, prepend=start)[..., : rules.commands]
    actions = hold + moves.transpose(1, 0, 2).reshape(hold.shape)
    results = _play(replay, loop.states[row], actions)[0]
    return dict(zip((*INFO_KEYS, "reward"), results.T, strict=True)) | {"action": actions}


def _play(loop: NetworkLoop, state: np.void, actions: np.ndarray) -> list[np.ndarray]:
    """The results, links and lightpaths after each cycle, when the episode of `state` is played again."""
    loop.states[0] = state
    loop.states["episode"], loop.states["cycle"] = state["episode"] - 1, loop.cycles
    loop.begin(np.arange(1))
    links, paths = (np.zeros((len(actions), part.shape[1]), part.dtype) for part in (loop.links, loop.paths))
    results = np.empty((len(actions), len(INFO_KEYS) + 1))
    for cycle, action in enumerate(actions):
        results[cycle] = loop.run(action[None], loop.states, loop.links, loop.paths)[1]
        links[cycle], paths[cycle] = loop.links, loop.paths
    return [results, links, paths]


def _future(loop: NetworkLoop, links: np.ndarray, paths: np.ndarray) -> _Future:
    noise, paths = loop.plant.noise, paths.T
    if noise is None:
        none = np.zeros(paths.shape)
        parts = none, none, none + 1, none, 10 ** (paths["snr_db"].astype(float) / 10)
    else:
        parts = (
            noise.amplifiers @ links["loss"].T / paths["power"],
            noise.own[:, None] * paths["square"],
            noise.fixed[:, None] + paths["transceiver"],
            paths["square"],
            10 ** (paths["fluctuation_db"] / 10) * (1 - 1e-4),  # clear of the cycle's rounding
        )
    return _Future(*(np.ascontiguousarray(part, f32) for part in parts))


def _prices(loop: NetworkLoop) -> _Prices:
    rules, steps = loop.rules, 0 if loop.rules.rate_only else POWER_STEPS
    needed_db = loop.tables.modes["required_db"].astype(float)
    return _Prices(
        rules.worth.astype(f32),
        (10 ** (needed_db / 10)).astype(f32),
        loop.tables.uncancelled,
        (10 ** (np.arange(-steps, steps + 1) * POWER_STEP_DB / 10)).astype(f32),
        f32(rules.max_price * loop.states["price_share"][0]),
        f32(rules.switch_cost),
        f32(rules.outage_cost),
        f32(rules.noise_price),
    )


def _victims(loop: NetworkLoop) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each lightpath, the range in two lists that gives whom it disturbs, and how much."""
    if loop.plant.noise is None:
        return np.zeros(loop.rules.count + 1, np.int64), np.zeros(0, np.int64), np.zeros(0, f32)
    cross = loop.plant.noise.cross.tocsc()
    return cross.indptr.astype(np.int64), cross.indices.astype(np.int64), cross.data.astype(f32)


@kernel
def _ascend(
    future: _Future,
    prices: _Prices,
    sweeps: np.ndarray,
    ranges: np.ndarray,
    victims: np.ndarray,
    harms: np.ndarray,
    starts: np.ndarray,
    settings: np.ndarray,
) -> None:
    """Improve `settings`, which is [lightpaths, cycles, (mode, focus, power)]."""
    count, cycles = future.own.shape
    squares = prices.powers**2
    # Each lightpath's squared power, the noise that is its own doing, the noise that others cause it, the
    # most that its mode bears, and what an outage would lose.
    launched, alone, cross, bearable, stake = np.zeros((5, count, cycles), f32)
    costs = np.empty((cycles, len(squares)), f32)
    for turn in range(-count, len(sweeps) * count):  # the first round only fills those arrays
        i = turn % count
        if turn >= 0:
            smooth, exact = sweeps[turn // count]
            costs[:] = 0
            for cycle in range(cycles):
                price, ripple = f32(0), future.ripple_square[i, cycle]
                for at in range(ranges[i], ranges[i + 1]):
                    other = victims[at]
                    noise = alone[other, cycle] + cross[other, cycle]
                    if noise * prices.needed[-1] > _UNPRESSED:
                        price += harms[at] / noise
                    most = (launched[i, cycle] + (bearable[other, cycle] - noise) / harms[at]) / ripple
                    for power in range(len(squares) - 1, -1, -1):
                        if squares[power] <= most:
                            break
                        costs[cycle, power] += exact * stake[other, cycle]
                for power in range(len(squares)):
                    costs[cycle, power] += smooth * prices.noise * price * ripple * squares[power]
            _best_path(future, prices, i, cross[i], costs, starts[i], settings[i])
        for cycle in range(cycles):
            mode, focus, power = settings[i, cycle]
            square = squares[power] * future.ripple_square[i, cycle]
            for at in range(ranges[i], ranges[i + 1]):
                cross[victims[at], cycle] += harms[at] * (square - launched[i, cycle])
            launched[i, cycle], alone[i, cycle] = square, _alone(future, prices, i, cycle, focus, power)
            bearable[i, cycle] = future.fluctuation[i, cycle] / prices.needed[mode] * _ROUNDING
            stake[i, cycle] = prices.worth[mode] + prices.outage


@inline
def _alone(future: _Future, prices: _Prices, i: int, cycle: int, focus: int, power: int) -> f32:
    gain = prices.powers[power]
    own = future.own[i, cycle] * prices.uncancelled[focus] * gain * gain
    return future.amplifiers[i, cycle] / gain + own + future.fixed[i, cycle]


@inline
def _best_path(
    future: _Future,
    prices: _Prices,
    i: int,
    cross: np.ndarray,
    costs: np.ndarray,
    start: np.ndarray,
    path: np.ndarray,
) -> None:
    """Dynamic programming for one lightpath.

    The settings lie in one flat row, with impossible ones between them, so that a command is a shift of it.
    """
    cycles, modes, levels, powers = len(cross), len(prices.worth), len(prices.uncancelled), costs.shape[1]
    row = powers + 1
    block = (levels + 1) * row
    edge, size = MODE_REACH * block, modes * block
    snr, cost = np.zeros((cycles, block), f32), np.full(block, -_NEVER, f32)
    staying = np.full((cycles, size + 2 * edge), _NEVER, f32)  # the value of a setting, if the mode was kept
    switching, either, wider, ahead = np.full((4, size + 2 * edge), _NEVER, f32)
    ahead[:] = 0
    for cycle in range(cycles - 1, -1, -1):
        known = f32(not np.isnan(future.fluctuation[i, cycle]))
        for focus in range(levels):
            for power in range(powers):
                noise = _alone(future, prices, i, cycle, focus, power) + cross[cycle]
                snr[cycle, focus * row + power] = future.fluctuation[i, cycle] / noise
                cost[focus * row + power] = costs[cycle, power] + prices.focus * focus
        for mode in range(modes):
            first, worth, needed = edge + mode * block, prices.worth[mode], prices.needed[mode]
            stay, switch, later, now = staying[cycle, first:], switching[first:], ahead[first:], snr[cycle]
            for at in range(block):
                rest, decodes = later[at] - cost[at], now[at] >= needed
                stay[at] = rest + (worth if decodes else -prices.outage * known)
                switch[at] = stay[at] - (prices.switch * worth if decodes else f32(0))
        _widen(staying[cycle], switching, block, edge, size, wider)
        _widen(wider, switching, 2 * block, edge, size, either)
        _widen(either, either, 1, edge, size, wider)
        _widen(wider, wider, row, edge, size, ahead)
    mode, place = start[0], start[1] * row + start[2]
    for cycle in range(cycles):
        best, before, around = _NEVER, mode, place
        for to in range(max(before - MODE_REACH, 0), min(before + MODE_REACH + 1, modes)):
            for move in (0, -row, row):
                for at in (around + move, around + move - 1, around + move + 1):
                    value = staying[cycle, edge + to * block + at]
                    if to != before:  # a tie keeps the mode
                        value -= _TIE + prices.switch * prices.worth[to] * (
                            snr[cycle, at] >= prices.needed[to]
                        )
                    if value > best:
                        best, mode, place = value, to, at
        path[cycle, 0], path[cycle, 1], path[cycle, 2] = mode, place // row, place % row


@inline
def _widen(middle: np.ndarray, sides: np.ndarray, shift: int, first: int, size: int, out: np.ndarray) -> None:
    """The best of `middle`, and of `sides` shifted either way."""
    here, below, above, best = middle[first:], sides[first - shift :], sides[first + shift :], out[first:]
    for at in range(size):
        best[at] = max(here[at], below[at], above[at])
