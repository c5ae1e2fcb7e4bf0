"""`static`: plan once, with a margin, as networks are run today."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cds_agents.wdm.network_agent import NetworkAgent
from cds_gym._support.checks import number
from cds_gym.wdm.env.rules import START_MARGIN_DB


class StaticAgent(NetworkAgent):
    """Holds each lightpath at the planned power, in the fastest mode that its planned SNR carries."""

    seeded = False

    @dataclass(frozen=True)
    class Settings:
        margin_db: float = START_MARGIN_DB

        def __post_init__(self) -> None:
            number("margin_db", self.margin_db, -20, 20)

    def act(self, observations: np.ndarray, state: Any, starts: np.ndarray) -> tuple[np.ndarray, Any]:
        mode = self.rules.best_mode(self.rules.planned_snr_db - self.settings.margin_db)
        return self.rules.action_towards(self.rules.read(observations), mode, 0, 0), None
