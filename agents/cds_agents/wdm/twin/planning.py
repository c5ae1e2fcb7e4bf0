"""Virtual actions: each lightpath in turn tries settings on the twin, and pays for its interference."""

from typing import Any, NamedTuple

import numpy as np

from cds_agents.wdm.twin.model import Forecast, TwinModel
from cds_gym._support.kernels import exp2, inline, kernel, log2
from cds_gym.wdm.env.rules import MODE_REACH, POWER_STEP_DB, POWER_STEPS

_POWERS = 10 ** (np.arange(-POWER_STEPS, POWER_STEPS + 1) * POWER_STEP_DB / 10)
_POWER_REACH = 3  # steps from the present power that are tried
_DB, _BITS = 10 * np.log10(2), 1 / np.log(2)
_SLOPE_DB = 0.1  # over which the worth of a margin is differenced


class NetworkStakes(NamedTuple):
    """The public rules, as the kernel reads them."""

    worth: np.ndarray
    required_db: np.ndarray
    uncancelled: np.ndarray
    power_reach: int
    switch_cost: float
    outage_cost: float
    noise_price: float

    @classmethod
    def of(cls, rules: Any) -> "NetworkStakes":
        costs = map(float, (rules.switch_cost, rules.outage_cost, rules.noise_price))
        reach = 0 if rules.rate_only else _POWER_REACH
        return cls(rules.worth, rules.required_snr_db, 1 - rules.cancelled, reach, *costs)


@kernel
def plan(
    model: TwinModel,
    settings: Any,
    stakes: NetworkStakes,
    forecast: Forecast,
    prices: np.ndarray,
    modes: np.ndarray,
    levels: np.ndarray,
    powers: np.ndarray,
) -> None:
    """Change `modes`, focus `levels` and `powers` (places in the range) to those of the next cycle."""
    count = len(model.own)
    cross, tolls = np.zeros(count), np.zeros(count)
    for row in range(len(prices)):
        mode, focus, power, ripple = modes[row], levels[row], powers[row], forecast.ripple_square[row]
        for i in range(count):
            cross[i] = 0
            for at in range(model.pair_range[i], model.pair_range[i + 1]):
                other = model.neighbour[at]
                cross[i] += model.suffered[at] * ripple[other] * _POWERS[power[other]] ** 2
            # What more interference would cost it: on average over the modes, and at its present margin.
            snr_db = _snr_db(stakes, forecast, row, i, cross[i], focus[i], power[i])
            risk = _risk(model, settings, forecast, row, i)
            edge = _value(stakes, risk, mode[i], snr_db) - _value(stakes, risk, mode[i], snr_db - _SLOPE_DB)
            pressed = snr_db < stakes.required_db[-1] + settings.unpressed_db
            toll = settings.noise_price * stakes.noise_price * pressed
            toll += settings.risk_price * min(edge / _SLOPE_DB * _DB * _BITS, 3 * stakes.noise_price)
            tolls[i] = toll * forecast.kerr[row, i] * 10 ** (snr_db / 10)

        for i in range(count if stakes.power_reach else 0):
            toll, risk = 0.0, _risk(model, settings, forecast, row, i)
            for at in range(model.pair_range[i], model.pair_range[i + 1]):
                toll += model.caused[at] * ripple[i] * tolls[model.neighbour[at]]
            best, aim = -np.inf, (focus[i], power[i])
            lowest, highest = power[i] - stakes.power_reach, power[i] + stakes.power_reach
            for level in range(len(stakes.uncancelled)):
                for place in range(max(lowest, 0), min(highest + 1, len(_POWERS))):
                    snr_db = _snr_db(stakes, forecast, row, i, cross[i], level, place)
                    value = _best_mode(stakes, risk, settings.aim_patience, mode[i], snr_db)[1]
                    value -= prices[row, i] * level + toll * _POWERS[place] ** 2
                    value -= settings.travel_cost * max(
                        abs(level - focus[i]) - 1, abs(place - power[i]) - 1, 0
                    )
                    if value > best:
                        best, aim = value, (level, place)
            before = _POWERS[power[i]] ** 2
            focus[i] += np.sign(aim[0] - focus[i])
            power[i] += np.sign(aim[1] - power[i])
            for at in range(model.pair_range[i], model.pair_range[i + 1]):
                cross[model.neighbour[at]] += model.caused[at] * ripple[i] * (_POWERS[power[i]] ** 2 - before)

        for i in range(count):
            snr_db = _snr_db(stakes, forecast, row, i, cross[i], focus[i], power[i])
            risk = _risk(model, settings, forecast, row, i)
            mode[i] = _best_mode(stakes, risk, settings.patience, mode[i], snr_db)[0]


@inline
def _snr_db(
    stakes: NetworkStakes, forecast: Forecast, row: int, i: int, cross: float, level: int, place: int
) -> float:
    power = _POWERS[place]
    kerr = forecast.kerr[row, i] * (forecast.own[row, i] * stakes.uncancelled[level] * power**2 + cross)
    return -_DB * log2(np.float32(forecast.amplifiers[row, i] / power + kerr + forecast.fixed[row, i]))


@inline
def _risk(
    model: TwinModel, settings: Any, forecast: Forecast, row: int, i: int
) -> tuple[float, float, float]:
    """The spread of a lightpath's next SNR, the chance of a fault on its route, and a fault's mean bite."""
    links = max(model.link_range[i + 1] - model.link_range[i], 1)
    return settings.caution * forecast.spread_db[row, i], settings.fault_chance * links, settings.fault_db


@inline
def _value(stakes: NetworkStakes, risk: tuple[float, float, float], mode: int, snr_db: float) -> float:
    """The expected earnings in a mode. The normal tail is Lin's approximation (1989)."""
    spread_db, fault_chance, fault_db = risk
    margin_db = snr_db - stakes.required_db[mode]
    deviations = abs(margin_db) / spread_db
    tail = 0.5 * exp2(np.float32(-_BITS * deviations * (0.717 + 0.416 * deviations)))
    lost = tail if margin_db > 0 else 1 - tail
    lost += (1 - lost) * min(fault_chance, 1) * exp2(np.float32(-_BITS * max(margin_db, 0) / fault_db))
    return stakes.worth[mode] - lost * (stakes.worth[mode] + stakes.outage_cost)


@kernel
def _best_mode(
    stakes: NetworkStakes, risk: tuple[float, float, float], patience: float, present: int, snr_db: float
) -> tuple[int, float]:
    """The best mode in reach and its value, with a change's cost spread over `patience` cycles."""
    lowest, mode = max(present - MODE_REACH, 0), min(present + MODE_REACH, len(stakes.worth) - 1)
    while mode > lowest and stakes.required_db[mode] > snr_db:
        mode -= 1
    chosen, best = mode, -np.inf
    while mode >= lowest and stakes.worth[mode] > best:
        value = _value(stakes, risk, mode, snr_db)
        value -= (mode != present) * stakes.switch_cost * stakes.worth[mode] / patience
        if value > best:
            chosen, best = mode, value
        mode -= 1
    return chosen, best
