"""`margin` on a network: each lightpath steers by its own reports."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from cds_agents.wdm.network_agent import NetworkAgent
from cds_gym._support.checks import number


class NetworkMarginAgent(NetworkAgent):
    """A mode is kept while its margin lies in a band. Power and focus push the margin towards an aim."""

    seeded = False

    @dataclass(frozen=True)
    class Settings:
        """Tuned on the validation episodes of the default network."""

        smoothing: float = 0.207  # the weight of the past in the SNR's level
        jump_db: float = 1.05  # a report this far from the level replaces it
        trend: float = 0.0583  # such a fall is taken to go on by this share
        least_margin_db: float = 0.102  # under it, slow down
        hysteresis_db: float = 0.229  # speed up if the faster mode would have this much more
        aim_db: float = 0.779
        power_db: float = 0.0905  # over the planned power, when all is as planned
        power_for_loss: float = 0.377  # dB for each dB that the level is under the plan
        power_for_focus: float = 0.29  # dB for each focus level
        power_for_margin: float = 1.18  # dB for each dB that the margin is under the aim
        focus_for_margin: float = 0.507  # levels, likewise
        cheap_focus: float = 3.31  # the focus level when it is free
        dear_focus: float = -5.52  # and at the highest price; levels past the limits are cut off

        def __post_init__(self) -> None:
            for field in fields(self):
                number(field.name, getattr(self, field.name), -50, 50)
            number("smoothing", self.smoothing, 0, 1)
            number("hysteresis_db", self.hysteresis_db, 0, 50)

    def act(self, observations: np.ndarray, state: Any, starts: np.ndarray) -> tuple[np.ndarray, Any]:
        rules, settings, now = self.rules, self.settings, self.rules.read(observations)
        news = (
            np.zeros_like(now.snr_db) if state is None else np.where(starts[:, None], 0, now.snr_db - state)
        )
        jumped = np.abs(news) > settings.jump_db
        level = now.snr_db - settings.smoothing * news * ~jumped
        expected = level + settings.trend * np.minimum(news, 0) * jumped

        # With no power or focus to bring a thin margin back to the aim, the rate alone must keep it.
        usable = expected - (settings.aim_db if rules.rate_only else settings.least_margin_db)
        fastest = np.minimum(
            rules.best_mode(usable), np.where(now.decoded, np.inf, np.maximum(now.mode - 1, 0))
        )
        mode = np.minimum(np.maximum(now.mode, rules.best_mode(usable - settings.hysteresis_db)), fastest)
        mode = mode.astype(np.int64)

        lacking = settings.aim_db - (expected - rules.required_snr_db[mode])
        focus = np.interp(now.price, (0, rules.max_price), (settings.cheap_focus, settings.dear_focus))
        power_db = (
            settings.power_db
            + settings.power_for_loss * (rules.planned_snr_db - level)
            + settings.power_for_focus * now.focus
            + settings.power_for_margin * lacking
        )
        focus = np.rint(focus + settings.focus_for_margin * lacking)
        return rules.action_towards(now, mode, focus, power_db), level
