"""`cds-twin`: the cognitive dynamic system for a network."""

from collections import namedtuple
from dataclasses import astuple, dataclass, fields
from typing import Any

import gymnasium as gym
import numpy as np

from cds_agents.wdm.network_agent import NetworkAgent
from cds_agents.wdm.twin.model import Beliefs, Forecast, TwinModel
from cds_agents.wdm.twin.perception import perceive
from cds_agents.wdm.twin.planning import NetworkStakes, plan
from cds_gym._support.checks import number
from cds_gym.spec import Problem
from cds_gym.wdm.env.rules import POWER_STEP_DB, POWER_STEPS


@dataclass(frozen=True)
class TwinSettings:
    """What the twin assumes, and how it weighs. Levels in dB are standard deviations, unless they say."""

    loss_error_db: float = 2.0  # of the planning data, at the start of an episode
    kerr_error_db: float = 1.0
    transceiver_error_db: float = 1.5
    report_db: float = 0.15
    outage_report_db: float = 0.3  # once it is held under what the mode needs
    fluctuation_db: float = 0.1
    scatter_allowance_db: float = 0.2  # surprises beyond this widen a lightpath's forecast
    drift_db: float = 0.12  # of a link's loss, in a cycle
    jump_deviations: float = 2.77  # the evidence for a fault or a repair
    ramp_db: float = 0.338  # a loss that rose by this much in a cycle is taken to go on rising,
    trend: float = 0.539  # by this share,
    trend_doubt: float = 0.405  # give or take this share
    caution: float = 0.997  # the factor on a forecast's spread
    fault_chance: float = 0.0134  # that a fault begins, for each link and cycle
    fault_db: float = 0.391  # the mean SNR that it takes in its first cycle
    noise_price: float = 0.522  # the weight of interference's average cost to a neighbour,
    risk_price: float = 0.283  # and of its cost at the neighbour's present margin
    unpressed_db: float = 0.868  # with this margin in the fastest mode, there is no average cost
    patience: float = 4.09  # the cycles in which a change of mode must pay,
    aim_patience: float = 7.3  # and the same when focus and power are chosen
    travel_cost: float = 0.00189  # for each further cycle that a setting takes to reach

    def __post_init__(self) -> None:
        for field in fields(self):
            divides = field.name in (
                "report_db",
                "fluctuation_db",
                "caution",
                "fault_db",
                "patience",
                "aim_patience",
            )
            number(field.name, getattr(self, field.name), 1e-3 if divides else 0, 100)


_Numbers = namedtuple("_Numbers", [field.name for field in fields(TwinSettings)])  # type: ignore[misc]


class TwinAgent(NetworkAgent):
    """Filters the links' hidden losses from all lightpaths' reports, and tries virtual actions on its own
    Gaussian-noise model, at a price for interference and for focus."""

    Settings = TwinSettings  # type: ignore[assignment]
    seeded = False

    def __init__(self, problem: Problem | gym.Env, seed: int = 0, **settings: Any) -> None:
        super().__init__(problem, seed, **settings)
        self._model, self._stakes = TwinModel.of(self.rules), NetworkStakes.of(self.rules)
        self._numbers = _Numbers(*map(float, astuple(self.settings)))

    def act(self, observations: np.ndarray, state: Any, starts: np.ndarray) -> tuple[np.ndarray, Any]:
        if (
            not np.isfinite(observations).all()
            or np.abs(self.rules.by_lightpath(observations)[..., :3]).max() > 1
        ):
            raise ValueError("observation must lie in the observation space: no NaN, and not normalised")
        now, model, stakes = self.rules.read(observations), self._model, self._stakes
        if state is None:
            state, starts = Beliefs.blank(model, len(observations)), np.ones(len(observations), bool)
        if len(state.mean) != len(observations):
            raise ValueError(f"the state is of {len(state.mean)} episodes, not of {len(observations)}")
        forecast = Forecast(*np.empty((len(Forecast._fields), *now.mode.shape)))
        commands = 10 ** (now.power_db / 10), stakes.uncancelled[now.focus]
        # A report in an outage is rough, but the outage itself puts the SNR under what the mode needs.
        doubt_db = self.settings.outage_report_db
        failed_db = np.minimum(now.snr_db + doubt_db, stakes.required_db[now.mode] - doubt_db / 2)
        reports_db = np.where(now.decoded, now.snr_db, failed_db)
        perceive(model, self._numbers, state, starts, *commands, reports_db, now.decoded, forecast)
        mode, focus = now.mode.copy(), now.focus.copy()
        power = np.rint(now.power_db / POWER_STEP_DB).astype(np.int64) + POWER_STEPS
        plan(model, self._numbers, stakes, forecast, now.price, mode, focus, power)
        return self.rules.action_towards(now, mode, focus, (power - POWER_STEPS) * POWER_STEP_DB), state
