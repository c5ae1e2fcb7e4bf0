"""The rules of one cycle, compiled: `command`, `advance`, `measure` and `settle`.

An episode is a `STATE`, and a row each of `LINK`s and of `LIGHTPATH`s. Its random numbers are keyed by seed,
episode, cycle and place, so neither actions nor batching change the hidden path.
"""

from dataclasses import fields
from typing import Any

import numpy as np
from numpy import float32 as f32

from cds_gym._support.draws import fraction, normal, record
from cds_gym._support.kernels import exp2, inline, lean_kernel, log2, random_bits
from cds_gym.wdm.env.options import Disturbances
from cds_gym.wdm.env.rules import (
    BOX_MARGIN_DB,
    MAX_POWER_DB,
    MODE_REACH,
    POWER_STEP_DB,
    SNR_LIMIT,
    SNR_SCALE_DB,
    LightpathField,
)


def _floats(*names: str) -> dict[str, str]:
    return dict.fromkeys(names, "f4")


CONSTANTS = record(
    **_floats(*(field.name for field in fields(Disturbances)), "transceiver_snr_db", "planned_dbm"),
    **_floats("kept", "renewed"),  # a drift keeps this share in a cycle, and takes this much that is new
    **dict.fromkeys(("switch_cost", "outage_cost", "max_price", "top_tbps", "cycles_a_day"), "f8"),
    cycles="i4",
    recorded="?",
    continuous="?",
)
MODE = record(worth="f8", required_db="f4")
# A lightpath's plan. Its links and neighbours are the entries of two lists of `TERM`s, up to these ends.
PLAN = record(**_floats("own", "fixed", "planned_db"), start_mode="i4", links_end="u4", neighbours_end="u4")
TERM = record(place="u4", noise="f4")

STATE = record(seed="u8", key="u8", episode="u4", cycle="i4", start="i8", price_share="f4")
LINK = record(**_floats("drift_db", "fault_db", "depth_db", "ramp_db", "loss"))  # `loss` is their factor
LIGHTPATH = record(
    mode="i4",
    focus="i4",
    **_floats("power_db", "ripple_db", "transceiver", "fluctuation_db", "report_error"),
    **_floats("power", "square"),  # what is truly launched over what is planned, and its square
    **_floats("snr_db", "report_db"),
    changed="?",
    decoded="?",
)
INFO_KEYS = (
    *("carried_tbps", "availability", "downtime", "outage", "mode_changes_per_day", "margin_db", "focus"),
    *("power_dbm", "reward_delivery", "reward_switching", "reward_outage", "reward_focus"),
)
FIELDS = len(LightpathField)
_DB = f32(10 * np.log10(2))


@inline
def linear(db: f32) -> f32:
    return exp2(f32(db) / _DB)


@inline
def _clip(value: Any, low: Any, high: Any) -> Any:
    return min(max(value, low), high)


@inline
def begin(fixed: Any, plans: np.ndarray, times: int, state: Any, paths: np.ndarray) -> None:
    """Open the next episode, with each lightpath as it was planned."""
    state.key = random_bits(state.seed, state.episode)
    state.episode += 1
    state.cycle = 0
    state.price_share = fraction(random_bits(state.key, -1), 0) if fixed.max_price else 0
    state.start = random_bits(state.key, -2) % np.uint64(max(times - fixed.cycles, 1))
    for i in range(len(paths)):
        path = paths[i]
        path.mode, path.focus, path.power_db, path.changed = plans[i].start_mode, 0, 0, False
        path.report_db, path.decoded = plans[i].planned_db, True


@inline
def command(fixed: Any, modes: np.ndarray, levels: int, paths: np.ndarray, action: np.ndarray) -> None:
    """Apply an action. A command past a limit holds there."""
    for i in range(len(paths)):
        path, at = paths[i], i if fixed.recorded else 3 * i
        if fixed.continuous:
            usable_db, mode = path.report_db - BOX_MARGIN_DB * (1 + action[at]), 0
            for faster in range(1, len(modes)):
                mode += modes[faster].required_db <= usable_db
        else:
            mode = _clip(path.mode + int(action[at]) - MODE_REACH, 0, len(modes) - 1)
        path.changed, path.mode = mode != path.mode, mode
        if fixed.recorded:
            continue
        if fixed.continuous:
            path.focus = min(int((action[at + 1] + 1) / 2 * levels), levels - 1)
            path.power_db = MAX_POWER_DB * action[at + 2]
        else:
            path.focus = _clip(path.focus + int(action[at + 1]) - 1, 0, levels - 1)
            path.power_db = _clip(
                path.power_db + POWER_STEP_DB * (action[at + 2] - 1), -MAX_POWER_DB, MAX_POWER_DB
            )


@inline
def advance(fixed: Any, state: Any, links: np.ndarray, paths: np.ndarray) -> None:
    """Move all that is hidden to `state.cycle`. At cycle 0 it is drawn from its long-run spread."""
    key, first = random_bits(state.key, state.cycle), state.cycle == 0
    kept, renewed = (f32(0), f32(1)) if first else (fixed.kept, fixed.renewed)
    for i in range(len(links)):
        link, bits, fate = links[i], random_bits(key, -1 - 2 * i), random_bits(key, -2 - 2 * i)
        link.drift_db = kept * link.drift_db + renewed * fixed.drift_db * normal(bits, 0)
        chance = fixed.fault_chance
        if first:
            link.depth_db = link.fault_db = 0
            chance /= max(chance + fixed.repair_chance, f32(1e-9))
        if link.depth_db > 0:
            if fraction(fate, 0) < fixed.repair_chance:
                link.depth_db = 0
        elif fraction(fate, 0) < chance:
            link.depth_db = fixed.least_fault_db + (fixed.most_fault_db - fixed.least_fault_db) * fraction(
                fate, 1
            )
            link.ramp_db = link.depth_db / (1 + (fixed.ramp_cycles - 1) * fraction(fate, 2))
        link.fault_db = link.depth_db if first else min(link.fault_db + link.ramp_db, link.depth_db)
        link.loss = linear(link.drift_db + link.fault_db)
    for i in range(len(paths)):
        path, bits = paths[i], random_bits(key, i)
        path.ripple_db = kept * path.ripple_db + renewed * fixed.ripple_db * normal(bits, 0)
        path.fluctuation_db, path.report_error = fixed.fluctuation_db * normal(bits, 1), normal(bits, 2)
        if first:
            path.transceiver = linear(-fixed.transceiver_snr_db - fixed.transceiver_db * normal(bits, 3))


@inline
def measure(
    plans: np.ndarray,
    amplifiers: np.ndarray,
    neighbours: np.ndarray,
    uncancelled: np.ndarray,
    links: np.ndarray,
    paths: np.ndarray,
) -> None:
    """Each lightpath's SNR by the Gaussian-noise model. A link's extra loss raises its amplifiers' noise."""
    for i in range(len(paths)):
        paths[i].power = linear(paths[i].power_db + paths[i].ripple_db)
        paths[i].square = paths[i].power * paths[i].power
    link = neighbour = np.uint32(0)
    for i in range(len(paths)):
        plan, path, spontaneous, cross = plans[i], paths[i], f32(0), f32(0)
        for at in range(link, plan.links_end):
            spontaneous += amplifiers[at].noise * links[amplifiers[at].place].loss
        for at in range(neighbour, plan.neighbours_end):
            cross += neighbours[at].noise * paths[neighbours[at].place].square
        link, neighbour = plan.links_end, plan.neighbours_end
        own = plan.own * uncancelled[path.focus] * path.square
        noise = spontaneous / path.power + own + cross + plan.fixed + path.transceiver
        path.snr_db = path.fluctuation_db - _DB * log2(noise)


@inline
def settle(
    fixed: Any,
    modes: np.ndarray,
    levels: int,
    state: Any,
    paths: np.ndarray,
    seen: np.ndarray,
    info: np.ndarray,
) -> float:
    """Decode and report. Fills the observation `seen` and `info`, and returns the reward."""
    known = failed = changes = interrupted = focus = 0
    delivered = switched = margin_db = power_db = 0.0
    mode_scale, focus_scale = f32(1 / max(len(modes) - 1, 1)), f32(1 / max(levels - 1, 1))
    for i in range(len(paths)):
        path, at = paths[i], FIELDS * i
        worth, required_db = modes[path.mode].worth, modes[path.mode].required_db
        if not np.isnan(path.snr_db):
            path.decoded = decoded = path.snr_db >= required_db
            spread_db = fixed.report_db if decoded else fixed.outage_report_db
            path.report_db = path.snr_db + spread_db * path.report_error
            known, failed = known + 1, failed + (not decoded)
            interrupted += decoded & path.changed
            delivered += worth * decoded
            switched += worth * (decoded & path.changed)
            margin_db += path.snr_db - required_db
        changes, focus, power_db = changes + path.changed, focus + path.focus, power_db + path.power_db
        limit, scale = f32(SNR_LIMIT), f32(1 / SNR_SCALE_DB)
        seen[at + LightpathField.MODE.value] = min(path.mode * mode_scale, 1)
        seen[at + LightpathField.FOCUS.value] = min(path.focus * focus_scale, 1)
        seen[at + LightpathField.POWER.value] = path.power_db / f32(MAX_POWER_DB)
        seen[at + LightpathField.SNR.value] = _clip(path.report_db * scale, -limit, limit)
        seen[at + LightpathField.MARGIN.value] = _clip((path.report_db - required_db) * scale, -limit, limit)
        seen[at + LightpathField.DECODED.value] = path.decoded
        seen[at + LightpathField.PRICE.value] = state.price_share
    count, known, switched = len(paths), max(known, 1), fixed.switch_cost * switched
    downtime = (failed + fixed.switch_cost * interrupted) / known
    outages, effort = fixed.outage_cost * failed, fixed.max_price * state.price_share * focus
    values = (
        (delivered - switched) * fixed.top_tbps, 1 - downtime, downtime, failed / known,
        fixed.cycles_a_day * changes / count, margin_db / known, focus / count,
        fixed.planned_dbm + power_db / count,
        delivered / count, -switched / count, -outages / count, -effort / count,
    )  # fmt: skip
    for at in range(len(values)):
        info[at] = values[at]
    return (delivered - switched - outages - effort) / count


@inline
def _legal(fixed: Any, actions: np.ndarray) -> bool:
    legal = True
    for row in range(len(actions)):
        for at in range(actions.shape[1]):
            value = actions[row, at]
            legal &= (value >= -fixed.continuous) & (value <= (1 if fixed.continuous else 2 * MODE_REACH))
        for at in range(0 if fixed.continuous or fixed.recorded else actions.shape[1] // 3):
            legal &= (actions[row, 3 * at + 1] <= 2) & (actions[row, 3 * at + 2] <= 2)
    return legal


@lean_kernel
def run_cycles(
    constants: np.ndarray,
    modes: np.ndarray,
    uncancelled: np.ndarray,
    plans: np.ndarray,
    amplifiers: np.ndarray,
    neighbours: np.ndarray,
    recorded_db: np.ndarray,
    states: np.ndarray,
    links: np.ndarray,
    paths: np.ndarray,
    actions: np.ndarray,
    observations: np.ndarray,
    results: np.ndarray,
) -> bool:
    """One cycle of each episode, or nothing and False if an action is illegal.

    A row of `results` gets the values of `INFO_KEYS`, and then the reward.
    """
    fixed, levels = constants[0], len(uncancelled)
    if not _legal(fixed, actions):
        return False
    for row in range(len(states)):
        state = states[row]
        if state.cycle == fixed.cycles:
            begin(fixed, plans, len(recorded_db), state, paths[row])
        else:
            state.cycle += 1
            command(fixed, modes, levels, paths[row], actions[row])
        if fixed.recorded:
            for i in range(len(plans)):
                paths[row, i].snr_db = recorded_db[state.start + state.cycle, i]
        else:
            advance(fixed, state, links[row], paths[row])
            measure(plans, amplifiers, neighbours, uncancelled, links[row], paths[row])
        reward = settle(fixed, modes, levels, state, paths[row], observations[row], results[row])
        results[row, -1] = reward if state.cycle else 0
    return True
