"""What a controller of FiberWDM-v0 knows beforehand: planning data, limits, prices and the fields' scales."""

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cds_gym._support.checks import number, one_of, whole
from cds_gym.wdm.depths import backpropagation_gains
from cds_gym.wdm.env.noise import NetworkNoise
from cds_gym.wdm.lightpaths import Lightpath
from cds_gym.wdm.modes import TransceiverMode
from cds_gym.wdm.network import Network

MODE_REACH = 2  # a command moves the rate by up to this many modes
COMMAND_SIZES = (2 * MODE_REACH + 1, 3, 3)  # rate, focus and power; the middle choice holds
POWER_STEP_DB, POWER_STEPS = 0.5, 8  # the launch power may move this many steps from the planned one
MAX_POWER_DB = POWER_STEP_DB * POWER_STEPS
START_MARGIN_DB = 3.0
BOX_MARGIN_DB = 3.0  # a `Box` action's margin runs from 0 to twice this
SNR_SCALE_DB, SNR_LIMIT = 10.0, 10.0  # the SNR and margin fields are in these units, cut off at ± the limit


class LightpathField(IntEnum):
    """Positions in each lightpath's part of an observation."""

    MODE = 0  # from 0 to 1 over the modes
    FOCUS = 1  # from 0 to 1 over the levels
    POWER = 2  # from −1 to 1 over the range
    SNR = 3  # as reported
    MARGIN = 4  # that, less what the mode needs
    DECODED = 5
    PRICE = 6  # over `max_price`


class Readings(NamedTuple):
    """Observations in their own units, each [..., lightpaths]."""

    mode: np.ndarray  # its place in `modes`
    focus: np.ndarray
    power_db: np.ndarray  # over the planned launch power
    snr_db: np.ndarray
    decoded: np.ndarray
    price: np.ndarray


@dataclass(frozen=True)
class NetworkRules:
    """With telemetry there is no `network`, no `lightpaths` and no `noise`, and only rates are commanded."""

    names: tuple[str, ...]
    modes: tuple[TransceiverMode, ...]
    planned_db: tuple[float, ...]
    network: Network | None
    lightpaths: tuple[Lightpath, ...]
    noise: NetworkNoise | None = field(compare=False, repr=False)  # it follows from those two
    transceiver_snr_db: float
    cycles: int
    step_hours: float
    switch_seconds: float
    outage_cost: float
    max_price: float
    action_type: str

    def __post_init__(self) -> None:
        whole("cycles", self.cycles, 1, 10_000)
        number("step_hours", self.step_hours, 1e-6, 1e4)
        number("switch_seconds", self.switch_seconds, 0, 1e6)
        number("outage_cost", self.outage_cost, 0, 1e6)
        number("max_price", self.max_price, 0, 1)
        one_of("action_type", self.action_type, ("discrete", "box"))

    @property
    def count(self) -> int:
        """The number of lightpaths."""
        return len(self.names)

    @property
    def continuous(self) -> bool:
        """Whether actions are a `Box`."""
        return self.action_type == "box"

    @property
    def rate_only(self) -> bool:
        """Whether a recording is replayed, which cannot say what another power or focus would have done."""
        return self.noise is None

    @property
    def commands(self) -> int:
        """The entries of an action for each lightpath."""
        return 1 if self.rate_only else 3

    @cached_property
    def planned_snr_db(self) -> np.ndarray:
        """Each lightpath's, at the planned power and focus 0. With telemetry, its median in training."""
        return np.array(self.planned_db, float)

    @cached_property
    def required_snr_db(self) -> np.ndarray:
        """For each mode."""
        return np.array([mode.required_snr_db for mode in self.modes])

    @cached_property
    def worth(self) -> np.ndarray:
        """What a lightpath earns in a cycle in each mode: its rate over the highest."""
        return np.array([mode.rate_gbps for mode in self.modes]) / self.modes[-1].rate_gbps

    @cached_property
    def cancelled(self) -> np.ndarray:
        """The share of a lightpath's own interference that each focus level cancels."""
        shares = np.array([gain.cancelled_share for gain in backpropagation_gains().values()])
        return shares[:1] if self.rate_only else shares

    @property
    def switch_cost(self) -> float:
        """The share of a cycle that a change of mode takes."""
        return min(self.switch_seconds / 3600 / self.step_hours, 1.0)

    @property
    def noise_price(self) -> float:
        """What a lightpath loses in a cycle, on average over the modes, when its noise grows e-fold."""
        return float(np.ptp(self.worth) / max(np.ptp(self.required_snr_db), 1) * 10 / np.log(10))

    def best_mode(self, snr_db: np.ndarray) -> np.ndarray:
        """The fastest mode that an SNR carries, or else the slowest."""
        return np.maximum(np.searchsorted(self.required_snr_db, snr_db, "right") - 1, 0)

    def by_lightpath(self, observations: np.ndarray) -> np.ndarray:
        """Observations as [..., lightpaths, fields]."""
        return np.reshape(observations, (*np.shape(observations)[:-1], self.count, len(LightpathField)))

    def read(self, observations: np.ndarray) -> Readings:
        """Turn the fields back into units."""
        mode, focus, power, snr, _, decoded, price = np.moveaxis(self.by_lightpath(observations), -1, 0)
        return Readings(
            np.rint(mode * (len(self.modes) - 1)).astype(np.int64),
            np.rint(focus * (len(self.cancelled) - 1)).astype(np.int64),
            power.astype(float) * MAX_POWER_DB,
            snr.astype(float) * SNR_SCALE_DB,
            decoded > 0.5,
            price.astype(float) * self.max_price,
        )

    def action_towards(
        self, now: Readings, mode: np.ndarray | int, focus: np.ndarray | int, power_db: np.ndarray | float
    ) -> np.ndarray:
        """The `MultiDiscrete` action that leads each lightpath towards a setting."""
        commands = (
            np.clip(mode - now.mode, -MODE_REACH, MODE_REACH) + MODE_REACH,
            np.sign(focus - now.focus) + 1,
            np.sign(np.rint((power_db - now.power_db) / POWER_STEP_DB)) + 1,
        )
        return np.stack(commands[: self.commands], axis=-1).astype(np.int64).reshape(*now.mode.shape[:-1], -1)

    def earnings(self, mode: np.ndarray, changed: np.ndarray, decoded: np.ndarray) -> np.ndarray:
        """What a lightpath earns in a cycle, before the price of its focus."""
        return np.where(decoded, self.worth[mode] * (1 - self.switch_cost * changed), -self.outage_cost)
