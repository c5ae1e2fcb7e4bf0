"""Virtual actions: the expected reward of each command, looking some cycles ahead."""

import numpy as np
from numpy import float32

from cds_gym._support.kernels import exp2, inline, kernel
from cds_gym.spec import HOLD, LOWER_FOCUS, RAISE_FOCUS

_MOVES = 2 * HOLD + 1
_RULED_OUT = float32(-1e9)


@kernel
def expected_risks(beliefs: np.ndarray, library: np.ndarray) -> np.ndarray:
    """`beliefs @ library`, passing over the channels that are all but ruled out."""
    risks = np.zeros((len(beliefs), library.shape[1]), float32)
    for row in range(len(beliefs)):
        total, sums = float32(0), risks[row]
        for channel in range(len(library)):
            weight = beliefs[row, channel]
            if weight > 1e-4:
                total += weight
                for i in range(len(sums)):
                    sums[i] += weight * library[channel, i]
        sums /= total
    return risks


@inline
def _fill_chances(link: tuple, row: int, chances: np.ndarray) -> None:
    """The chance of decoding at each setting, reached by each move, [starved, focus, move, rate]."""
    risks, staleness, risk_after_jump, jump = link
    for starved, focus, move in np.ndindex(chances.shape[:3]):
        steps, stay = float32(move - HOLD), float32(1 - jump)
        for i in range(risks.shape[3]):
            risk = risks[row, starved, focus, i]
            rise = steps * (
                staleness[row, 0, starved, focus, i] + steps * staleness[row, 1, starved, focus, i]
            )
            odds = risk * exp2(float32(1.442695) * min(max(rise, float32(0)), float32(70)))
            chance = max(float32(1) - risk, float32(1e-7))
            elsewhere = float32(1) - risk_after_jump[starved, focus, i]
            chances[starved, focus, move, HOLD + i] = (
                stay * chance / (chance + odds) + (float32(1) - stay) * elsewhere
            )


@kernel
def action_values(
    link: tuple, prices: tuple, rate_index: np.ndarray, focus: np.ndarray, discount: float, horizon: int
) -> np.ndarray:
    """The value of each action [rows, starved, action], by dynamic programming over `horizon` cycles.

    `link` holds each row's risks [starved, focus, rate], their staleness, the risks after a jump, and its
    probability. `prices` holds the gains [focus, rate], each row's price, and the costs of a switch and of an
    outage. An outage starves the next cycle's model, so its price includes the way back.
    """
    gains, price, switch_cost, outage_cost = prices
    levels, rates = gains.shape
    width = (rates + 7) // 8 * 8  # whole vectors; rates are also padded by the longest move on each side
    chances = np.zeros((2, levels, _MOVES, width + 2 * HOLD), float32)
    fallback, stake, switched_stake = np.zeros((3, levels, width + 2 * HOLD), float32)
    fallback[:] = _RULED_OUT
    best = np.zeros((2, levels, width), float32)
    values = np.full((len(price), 2, LOWER_FOCUS + 1), _RULED_OUT)

    for row in range(len(price)):
        _fill_chances(link, row, chances)
        best[:] = 0
        for left in range(horizon - 1, -1, -1):
            # Entering a setting is worth its fallback, plus its stake if the block decodes.
            for level in range(levels):
                cost = float32(outage_cost + price[row] * level)
                for i in range(rates):
                    fallback[level, HOLD + i] = float32(discount) * best[1, level, i] - cost
                    bonus = float32(discount) * (best[0, level, i] - best[1, level, i]) + float32(outage_cost)
                    stake[level, HOLD + i] = bonus + gains[level, i]
                    switched_stake[level, HOLD + i] = bonus + gains[level, i] * float32(1 - switch_cost)
            for starved, level in np.ndindex((2, levels if left else 0)):
                below, above = max(level - 1, 0), min(level + 1, levels - 1)
                for i in range(width):
                    value = _RULED_OUT
                    for other in (below, level, above):
                        value = max(value, _worth(chances, fallback, stake, starved, other, HOLD, i))
                    for move in range(_MOVES):
                        value = max(value, _worth(chances, fallback, switched_stake, starved, level, move, i))
                    best[starved, level, i] = value

        for starved, action in np.ndindex(values.shape[1:]):
            level = focus[row] + (action == RAISE_FOCUS) - (action == LOWER_FOCUS)
            move = action if action < _MOVES else HOLD
            if 0 <= level < levels:
                stakes = stake if move == HOLD else switched_stake
                values[row, starved, action] = _worth(
                    chances, fallback, stakes, starved, level, move, rate_index[row]
                )
    return values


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
