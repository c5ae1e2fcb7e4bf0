"""The public rules of the rate-and-focus problem: limits, thresholds, prices and observation scales."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from cds_gym._support.checks import number, one_of, whole
from cds_gym.spec import HOLD, LOWER_FOCUS, RAISE_FOCUS, Field

ERROR_SPAN = 2.0  # error fields are log10(error / threshold), cut off at ± this
RESIDUAL_SCALES = (1.1, 1.3)  # the factors behind PREDICTED_NEAR and PREDICTED_FAR
ACK_DELAY = 2  # cycles by which feedback="ack" is late
MAX_POWER_DB = 3  # how far power commands may move from the nominal launch power
BOX_TRIGGER = 0.5  # how far from 0 a Box action's focus or power must be to command a change


@dataclass(frozen=True)
class ControlRules:
    """What a controller of FiberOFDM-v0 or NGNLE-v0 knows beforehand. Nothing here describes the channel."""

    rates: tuple[float, ...]
    start_rate: float
    rate_unit: str
    max_focus: int = 4
    thresholds: tuple[float, float] = (1.03e-2, 4.7e-3)  # FEC thresholds at focus 0, and above it
    overheads: tuple[float, float] = (0.143, 0.0625)  # FEC overheads, likewise
    frames: int = 512
    training_frames: int = 16
    switch_cost: float = 0.1  # the share of a cycle's delivery that a rate change loses
    outage_cost: float = 0.0
    max_price: float = 0.04  # each episode draws the price of a focus level from 0 to this
    cycles: int = 128
    feedback: str = "full"
    power_control: bool = False
    action_type: str = "discrete"

    def __post_init__(self) -> None:
        whole("the number of rates", len(self.rates), 1, 512)
        if not (np.isfinite(self.rates).all() and self.rates[0] > 0 and (np.diff(self.rates) > 0).all()):
            raise ValueError(f"rates must be positive and rising, not {self.rates}")
        whole("max_focus", self.max_focus, 0, 8)
        if not isinstance(self.thresholds, tuple | list) or len(self.thresholds) != 2:
            raise ValueError(f"thresholds must be a pair (at focus 0, above it), not {self.thresholds!r}")
        object.__setattr__(self, "thresholds", tuple(self.thresholds))
        for threshold in self.thresholds:
            number("each of thresholds", threshold, 1e-5, 0.5)
        whole("frames", self.frames, 2 * self.training_frames, 200_000)
        number("outage_cost", self.outage_cost, 0, 1000)
        number("max_price", self.max_price, 0, 1)
        whole("cycles", self.cycles, 1, 10_000)
        one_of("feedback", self.feedback, ("full", "ack"))
        one_of("power_control", self.power_control, (False, True))
        one_of("action_type", self.action_type, ("discrete", "box"))

    @property
    def fields(self) -> tuple[Field, ...]:
        """The observation's fields, in order."""
        return tuple(field for field in Field if self.power_control or field is not Field.POWER)

    def threshold(self, focus: np.ndarray | int) -> np.ndarray:
        """The error rate under which a block decodes."""
        return np.where(focus, self.thresholds[1], self.thresholds[0])

    def net_rate(self, rate: np.ndarray | float, focus: np.ndarray | int) -> np.ndarray:
        """What a decoded block delivers, after FEC overhead and training frames."""
        overhead = np.where(focus, self.overheads[1], self.overheads[0])
        return rate / (1 + overhead) * (1 - self.training_frames / self.frames)

    @cached_property
    def reward_scale(self) -> float:
        """The net rate that earns a reward of 1: the highest that the limits allow."""
        return float(self.net_rate(self.rates[-1], self.max_focus))

    def rate_index(self, observations: np.ndarray) -> np.ndarray:
        """The present rate's position in `rates`. The field runs from −1 to 1 over them."""
        return np.rint((observations[..., Field.RATE] + 1) / 2 * (len(self.rates) - 1)).astype(np.int64)

    def focus(self, observations: np.ndarray) -> np.ndarray:
        """The present focus level. The field runs from 0 to 1 over the levels."""
        return np.rint(observations[..., Field.FOCUS] * self.max_focus).astype(np.int64)

    def price(self, observations: np.ndarray) -> np.ndarray:
        """The episode's price of one focus level for one cycle. The field is its share of `max_price`."""
        return observations[..., Field.PRICE] * self.max_price

    def error(self, observations: np.ndarray, field: Field = Field.ERROR) -> np.ndarray:
        """The error rate in ERROR, PREDICTED_NEAR or PREDICTED_FAR."""
        return self.threshold(self.focus(observations)) * 10.0 ** observations[..., field]

    def action_towards(
        self, observations: np.ndarray, rate_index: np.ndarray | int, focus: np.ndarray | int
    ) -> np.ndarray:
        """The command that leads towards a setting: the focus level first, then the rate."""
        focus_gap = focus - self.focus(observations)
        rate_action = HOLD + np.clip(rate_index - self.rate_index(observations), -HOLD, HOLD)
        return np.where(focus_gap > 0, RAISE_FOCUS, np.where(focus_gap < 0, LOWER_FOCUS, rate_action))

    def commands(self, box_actions: ArrayLike) -> np.ndarray:
        """The command of each Box action [..., rate, focus and perhaps power]. Values are cut off at ±1."""
        actions, width = np.asarray(box_actions), 2 + self.power_control
        if actions.dtype.kind not in "fiu" or actions.shape[-1:] != (width,) or np.isnan(actions).any():
            raise ValueError(f"an action must be {width} numbers from −1 to 1, not {box_actions!r}")
        actions = actions.astype(float).clip(-1, 1)
        levels = actions[..., 1:]
        strongest = abs(levels).argmax(axis=-1)  # 0 for the focus, 1 for the power
        push = np.take_along_axis(levels, strongest[..., None], axis=-1)[..., 0]
        rate_command = HOLD + np.rint(HOLD * actions[..., 0]).astype(np.int64)
        return np.where(abs(push) > BOX_TRIGGER, RAISE_FOCUS + 2 * strongest + (push < 0), rate_command)
