"""Observations, read as what was commanded and what came of it."""

from typing import NamedTuple

import numpy as np

from cds_gym.control.rules import ACK_DELAY, ERROR_SPAN, ControlRules
from cds_gym.spec import Field

ERROR, SPREAD = 0, 4  # positions among a cycle's readings
READINGS = 5


class Cycles(NamedTuple):
    """Arrays with one entry for each cycle, in any shape."""

    rate_index: np.ndarray
    focus: np.ndarray
    steps: np.ndarray  # the change of rate that led here
    starved: np.ndarray  # the block before failed, so the receiver's model had few labels
    decoded: np.ndarray
    readings: np.ndarray  # [..., READINGS], each a log10: three error rates, the doubt and the spread

    @property
    def noise_class(self) -> np.ndarray:
        """Which of four kinds of noise the readings carry."""
        return 2 * self.starved + ~self.decoded

    @property
    def legible(self) -> np.ndarray:
        """False where the error estimate lies at the end of its scale, and so is only a bound."""
        return abs(self.readings[..., ERROR]) < ERROR_SPAN


def delay(rules: ControlRules) -> int:
    """How many cycles pass before a block's outcome is shown."""
    return ACK_DELAY if rules.feedback == "ack" else 0


def read_cycles(rules: ControlRules, observations: np.ndarray) -> Cycles:
    """The cycles [episodes, time] whose outcome shows in `observations` [episodes, time, fields]."""
    late = delay(rules)
    decoded = observations[:, late:, Field.DECODED] > 0.5
    observations = observations[:, : observations.shape[1] - late]
    rate_index = rules.rate_index(observations)
    starved = np.zeros_like(decoded)
    starved[:, 1:] = ~decoded[:, :-1]
    readings = observations[
        ..., [Field.ERROR, Field.PREDICTED_NEAR, Field.PREDICTED_FAR, Field.ASSURANCE, Field.SPREAD]
    ]
    readings[..., 3] = np.log10(np.maximum(1 - readings[..., 3], 1e-5))
    steps = np.diff(rate_index, prepend=rate_index[:, :1])
    return Cycles(rate_index, rules.focus(observations), steps, starved, decoded, readings)
