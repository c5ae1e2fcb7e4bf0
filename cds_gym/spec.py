"""What a controller may know of an environment: its spaces, and what actions and observations mean."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import gymnasium as gym

SPLITS = ("train", "validation", "test")  # the shares of measured data that an environment keeps apart

HOLD = 8  # actions 0 to 16 change the rate by (action − HOLD) steps
RAISE_FOCUS = 17
LOWER_FOCUS = 18
RAISE_POWER = 19  # the two power commands exist only with `power_control=True`
LOWER_POWER = 20


class NoOracleError(ValueError):
    """An environment has no oracle under its settings. A fault, such as a damaged file, is another error."""


class Field(IntEnum):
    """Positions in an observation of the control environments. docs/control.md gives each one's scale."""

    RATE = 0
    FOCUS = 1
    ERROR = 2
    DECODED = 3
    ASSURANCE = 4
    ASSURANCE_CHANGE = 5
    SPREAD = 6
    PREDICTED_NEAR = 7
    PREDICTED_FAR = 8
    PRICE = 9
    POWER = 10  # only with `power_control=True`


@dataclass(frozen=True)
class Problem:
    """All that an agent is told before it acts.

    `rules` is the environment's frozen public record (limits, thresholds, field names), such as
    `ControlRules`. It is None for an environment from outside this suite.
    """

    observation_space: gym.Space
    action_space: gym.Space
    rules: Any = None

    @classmethod
    def of(cls, env: gym.Env) -> "Problem":
        """The public side of a single environment."""
        return cls(env.observation_space, env.action_space, getattr(env.unwrapped, "rules", None))
