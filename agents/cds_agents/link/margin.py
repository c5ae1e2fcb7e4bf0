"""`margin`: keep the error estimate a margin under the threshold."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cds_agents.link.link_agent import LinkAgent
from cds_gym._support.checks import number, whole
from cds_gym.spec import HOLD, Field


class MarginAgent(LinkAgent):
    """A proportional controller with a dead band, which takes its focus level from the price."""

    needs_measurements, seeded = True, False

    @dataclass(frozen=True)
    class Settings:
        margin: float = 0.12  # the aim, in log10 under the threshold
        gain: float = 25.0  # rate steps for each unit of log10 error off the aim
        least_raise: int = 3  # a smaller raise is not worth its switching cost
        least_cut: int = 2
        outage_cut: int = 4  # further steps down after an outage, for the starved model
        cheap_focus: float = 4.0  # the focus level when it is free
        dear_focus: float = 1.0  # and at the highest price

        def __post_init__(self) -> None:
            number("margin", self.margin, 0, 2)
            number("gain", self.gain, 0, 1000)
            for name in ("least_raise", "least_cut", "outage_cut"):
                whole(name, getattr(self, name), 0, HOLD)
            for name in ("cheap_focus", "dear_focus"):
                number(name, getattr(self, name), 0, 8)

    def act(self, observations: np.ndarray, state: Any, starts: np.ndarray) -> tuple[np.ndarray, Any]:
        rules, settings = self.rules, self.settings
        steps = np.rint(-settings.gain * (observations[:, Field.ERROR] + settings.margin)).astype(np.int64)
        steps = np.where((steps >= settings.least_raise) | (steps <= -settings.least_cut), steps, 0)
        steps = np.where(
            observations[:, Field.DECODED] > 0.5, steps, np.minimum(steps, 0) - settings.outage_cut
        )
        target = np.clip(rules.rate_index(observations) + steps, 0, len(rules.rates) - 1)
        focus = np.interp(observations[:, Field.PRICE], (0, 1), (settings.cheap_focus, settings.dear_focus))
        return rules.action_towards(observations, target, np.minimum(np.rint(focus), rules.max_focus)), None
