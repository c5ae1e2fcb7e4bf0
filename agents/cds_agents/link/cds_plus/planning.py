"""Virtual actions: the expected reward of each command, looking some cycles ahead."""

from typing import NamedTuple

import numpy as np
from numpy import float32
from scipy.special import expit

from cds_gym._support.kernels import exp2, inline, kernel
from cds_gym.control.rules import ControlRules
from cds_gym.spec import HOLD, LOWER_FOCUS, RAISE_FOCUS

_MOVES = 2 * HOLD + 1
_ACTIONS = np.arange(LOWER_FOCUS + 1)
_RATE_STEPS = np.where(_ACTIONS < _MOVES, _ACTIONS - HOLD, 0)
_FOCUS_STEPS = (_ACTIONS == RAISE_FOCUS).astype(int) - (_ACTIONS == LOWER_FOCUS)
_RULED_OUT = float32(-1e9)


class Outlook(NamedTuple):
    """What a belief expects of the coming cycles. Each array has a first axis of episodes."""

    logits: np.ndarray  # [starved, focus, rate]: of an outage at a held rate
    staleness: np.ndarray  # [2, focus, rate]: what a change of rate adds, by its size and by its square
    wander: np.ndarray  # the variance of a cycle's drift, in steps of the rate
    jump: np.ndarray  # the probability of a jump in a cycle
    starved: np.ndarray  # the probability that the next model is starved
    sureness: np.ndarray  # a factor on the next cycle's logits, where that is less sure than usual
    news: np.ndarray | float = 0.0  # [action]: the worth of what each command would reveal


class Stakes(NamedTuple):
    """What is won and lost in any episode."""

    gains: np.ndarray  # [focus, rate]: the reward for a decoded block
    risk_after_jump: np.ndarray  # [starved, focus, rate]
    cost_of_jump: np.ndarray  # [focus, rate]: what is lost in the cycles after the jump's own
    switch_cost: float
    outage_cost: float


def destinations(rules: ControlRules, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The focus and the rate index [episodes, action] that each command leads to, cut off at the limits."""
    focus = np.clip(rules.focus(observations)[:, None] + _FOCUS_STEPS, 0, rules.max_focus)
    return focus, np.clip(rules.rate_index(observations)[:, None] + _RATE_STEPS, 0, len(rules.rates) - 1)


def action_values(
    rules: ControlRules,
    stakes: Stakes,
    outlook: Outlook,
    observations: np.ndarray,
    discount: float,
    horizon: int,
) -> np.ndarray:
    """The value of each command [episodes, action] over `horizon` cycles.

    An outage starves the next cycle's model, so its price includes the way back.
    """
    price = rules.price(observations)
    future = discount * _future_values(stakes, *outlook[:4], price, discount, horizon - 1)
    focus, rate = destinations(rules, observations)
    at = np.arange(len(price))[:, None], slice(None), focus, rate  # gives [episodes, action, 2]
    linear, square = outlook.staleness[at].transpose(2, 0, 1)
    rise = np.maximum(_RATE_STEPS * (linear + _RATE_STEPS * square), 0)
    risks = expit((outlook.logits[at] + rise[..., None]) * outlook.sureness[:, None, None])
    jump = outlook.jump[:, None]
    risks += jump[..., None] * (stakes.risk_after_jump[:, focus, rate].transpose(1, 2, 0) - risks)
    risk = risks[..., 0] + outlook.starved[:, None] * (risks[..., 1] - risks[..., 0])

    fed, hungry = future[at].transpose(2, 0, 1)
    gain = stakes.gains[focus, rate] * (1 - stakes.switch_cost * (_RATE_STEPS != 0))
    values = (1 - risk) * (gain + fed) + risk * (hungry - stakes.outage_cost)
    values -= price[:, None] * focus + jump * stakes.cost_of_jump[focus, rate]
    allowed = (focus - focus[:, [HOLD]] == _FOCUS_STEPS) & (rate - rate[:, [HOLD]] == _RATE_STEPS)
    return np.where(allowed, values + outlook.news, -np.inf)


@kernel
def _future_values(
    stakes: Stakes,
    logits: np.ndarray,
    staleness: np.ndarray,
    wander: np.ndarray,
    jump: np.ndarray,
    price: np.ndarray,
    discount: float,
    cycles: int,
) -> np.ndarray:
    """The worth of so many cycles from each setting, [episodes, starved, focus, rate]."""
    levels, rates = stakes.gains.shape
    width = (rates + 7) // 8 * 8  # whole vectors; rates are also padded by the longest move on each side
    chances = np.zeros((2, levels, _MOVES, width + 2 * HOLD), float32)
    fallback, stake, switched_stake = np.zeros((3, levels, width + 2 * HOLD), float32)
    fallback[:] = _RULED_OUT
    best, spare = np.zeros((2, levels, width), float32), np.zeros(rates + 2, float32)
    values = np.zeros((len(price), 2, levels, rates), float32)

    for row in range(len(price)):
        _fill_chances(logits[row], staleness[row], stakes.risk_after_jump, float32(jump[row]), chances)
        best[:] = 0
        for _ in range(cycles):
            # Entering a setting is worth its fallback, plus its stake if the block decodes.
            for level in range(levels):
                cost = float32(stakes.outage_cost + price[row] * level)
                for i in range(rates):
                    fed, hungry = float32(discount) * best[0, level, i], float32(discount) * best[1, level, i]
                    fallback[level, HOLD + i] = (
                        hungry - cost - float32(jump[row]) * stakes.cost_of_jump[level, i]
                    )
                    bonus, gain = fed - hungry + float32(stakes.outage_cost), stakes.gains[level, i]
                    stake[level, HOLD + i] = bonus + gain
                    switched_stake[level, HOLD + i] = bonus + gain * float32(1 - stakes.switch_cost)
            for starved, level in np.ndindex((2, levels)):
                below, above = max(level - 1, 0), min(level + 1, levels - 1)
                for i in range(width):
                    value = _RULED_OUT
                    for other in (below, level, above):
                        value = max(value, _worth(chances, fallback, stake, starved, other, HOLD, i))
                    for move in range(_MOVES):
                        value = max(value, _worth(chances, fallback, switched_stake, starved, level, move, i))
                    best[starved, level, i] = value
                _diffuse(best[starved, level], spare, wander[row])
        values[row] = best[:, :, :rates]
    return values


@inline
def _fill_chances(
    logits: np.ndarray, staleness: np.ndarray, risk_after_jump: np.ndarray, jump: float32, chances: np.ndarray
) -> None:
    """The chance of decoding at each setting, reached by each move, [starved, focus, move, rate]."""
    for starved, focus, move in np.ndindex(chances.shape[:3]):
        steps = float32(move - HOLD)
        for i in range(logits.shape[2]):
            rise = max(steps * (staleness[0, focus, i] + steps * staleness[1, focus, i]), float32(0))
            odds = exp2(
                float32(1.442695) * min(max(logits[starved, focus, i] + rise, float32(-30)), float32(30))
            )
            elsewhere = float32(1) - risk_after_jump[starved, focus, i]
            chances[starved, focus, move, HOLD + i] = (float32(1) - jump) / (
                float32(1) + odds
            ) + jump * elsewhere


@inline
def _worth(
    chances: np.ndarray,
    fallback: np.ndarray,
    stake: np.ndarray,
    starved: int,
    level: int,
    move: int,
    rate_index: int,
) -> float32:
    to = np.uint64(rate_index + move)
    return fallback[level, to] + chances[starved, level, move, to] * stake[level, to]


@inline
def _diffuse(values: np.ndarray, spare: np.ndarray, variance: float) -> None:
    """Average over a cycle's drift: a worse channel is much like a higher rate on the same one."""
    passes, rates = int(np.ceil(2 * variance)), len(spare) - 2
    for _ in range(passes):
        share = float32(variance / (2 * passes))
        for i in range(rates):
            spare[i + 1] = values[i]
        spare[0], spare[-1] = values[0], values[rates - 1]
        for i in range(rates):
            values[i] += share * (spare[i] + spare[i + 2] - float32(2) * values[i])
