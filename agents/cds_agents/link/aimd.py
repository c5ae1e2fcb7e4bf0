"""`aimd`: additive increase, multiplicative decrease."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cds_agents.link.link_agent import LinkAgent
from cds_gym._support.checks import number, whole
from cds_gym.control.rules import ACK_DELAY
from cds_gym.spec import HOLD, Field


class AIMDAgent(LinkAgent):
    """Raise the rate after a run of decoded blocks, and cut it after a failure, at one focus level.

    It reads decoded-or-not alone. Where that comes late, it ignores failures from before its last cut.
    """

    seeded = False

    @dataclass(frozen=True)
    class Settings:
        focus: int = 2
        raise_steps: int = 4
        patience: int = 4  # decoded blocks between raises
        cut: float = 0.1  # the share of the rate that a failure takes off, within one command's reach
        slow_start: int = 8  # raise by this many steps every cycle until the first failure; 0 for never

        def __post_init__(self) -> None:
            whole("focus", self.focus, 0, 8)
            whole("raise_steps", self.raise_steps, 1, HOLD)
            whole("patience", self.patience, 1, 1000)
            number("cut", self.cut, 0, 1)
            whole("slow_start", self.slow_start, 0, HOLD)

    def act(self, observations: np.ndarray, state: Any, starts: np.ndarray) -> tuple[np.ndarray, Any]:
        rules, settings = self.rules, self.settings
        delay = ACK_DELAY if rules.feedback == "ack" else 0
        run, deaf, has_failed = np.where(starts, np.array([[0], [delay], [0]]), 0 if state is None else state)
        index, focus = rules.rate_index(observations), min(settings.focus, rules.max_focus)
        decoded = observations[:, Field.DECODED] > 0.5
        settling = rules.focus(observations) != focus
        failed = ~decoded & (deaf == 0) & ~settling
        has_failed = has_failed | failed
        run = np.where(decoded, run + 1, 0)

        sprinting = (has_failed == 0) & (settings.slow_start > 0)
        rising = (run >= settings.patience) | (sprinting & decoded)
        rates = np.array(rules.rates)
        lowered = np.minimum(np.searchsorted(rates, rates[index] * (1 - settings.cut)), index - 1)
        raised = index + np.where(sprinting, settings.slow_start, settings.raise_steps)
        target = np.clip(np.select([failed, rising], [lowered, raised], index), 0, len(rates) - 1)
        state = np.array(
            [np.where(rising, 0, run), np.where(failed, delay, np.maximum(deaf - 1, 0)), has_failed]
        )
        return rules.action_towards(observations, target, focus), state
