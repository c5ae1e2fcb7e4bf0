"""Simulated channels, built in or the user's, as the control loop sees them."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, TypeGuard

import numpy as np

from cds_gym._support.fingerprint import fingerprint
from cds_gym.control.setup import Block
from cds_gym.ngnle.channel import FRAME_SYMBOLS, Channel
from cds_gym.ngnle.direct_detection import DirectDetection

CHANNEL_VERSION = 1  # tables record it: raise it with any change to what `Channel` gives
ERRORS = ("bits", "decisions")


def error_kind(errors: str | None, situations: int, persistent: bool) -> str:
    """Whether errors count by bits or by decisions, unless `errors` says."""
    whole_bits = situations & (situations - 1) == 0
    if errors == "bits" and not whole_bits:
        raise ValueError(f"errors='bits' needs a power of two of situations, not {situations}")
    return errors or ("bits" if whole_bits and not persistent else "decisions")


def _built_in(channel: Any) -> TypeGuard[Channel]:
    """Whether the channel is one of this package's, for whose code `CHANNEL_VERSION` stands."""
    return type(channel) in (Channel, DirectDetection)


@dataclass(frozen=True, eq=False)
class Scoring:
    """How wrong decisions count: by the bits of their labels, or one each."""

    situations: int
    errors: str

    def error_rate(self, sent: np.ndarray, decided: np.ndarray) -> float:
        if self.errors == "decisions":
            return np.count_nonzero(sent != decided) / sent.size
        return int(np.bitwise_count(sent ^ decided).sum()) / (sent.size * (self.situations.bit_length() - 1))

    def own_code(self) -> str:
        return ""


@dataclass(frozen=True, eq=False)
class Simulated(Scoring):
    """`channel(sent, memory, noise, rng)` gives the received values. It may draw the situations too."""

    channel: Callable[..., Any]

    def send(self, noise: float, memory: float, frames: int, rng: np.random.Generator, side: int) -> Block:
        if hasattr(self.channel, "draw"):
            sent = np.asarray(self.channel.draw(frames, rng))
        else:
            sent = rng.integers(self.situations, size=(frames, FRAME_SYMBOLS))
        received = np.asarray(self.channel(sent.copy(), float(memory), float(noise), rng))
        if received.ndim not in (2, 3) or (len(received), received.shape[-1]) != sent.shape:
            raise ValueError(
                f"channel must return [frames, time] or [frames, dimension, time] for situations of shape "
                f"{sent.shape}, not {received.shape}"
            )
        if received.dtype.kind not in "biufc" or not np.isfinite(received).all():
            raise ValueError(
                f"channel must return finite numbers, and does not at memory={memory:g}, noise={noise:g}"
            )
        return sent, received

    def own_code(self) -> str:
        if _built_in(self.channel):
            return ""
        rng = np.random.default_rng()  # no memo of the channel's has met these points before
        return fingerprint(
            self.channel, lambda: self.send(rng.uniform(0.01, 0.02), rng.uniform(0.9, 1), 16, rng, 0)
        )

    def identity(self) -> dict[str, Any]:
        """A `Channel` is known by its settings. A user's is known by what it returns, and by `own_code`."""
        if _built_in(self.channel):
            known: Any = [CHANNEL_VERSION, {key: repr(value) for key, value in asdict(self.channel).items()}]
        else:
            rng = np.random.default_rng(0)
            probes = [
                self.send(noise, memory, 16, rng, 0)[1]
                for noise, memory in ((0.003, 0.3), (0.02, 1), (0.1, 3))
            ]
            known = [f"{abs(np.vdot(rng.standard_normal(probe.shape), probe)):.6g}" for probe in probes]
        return {"channel": known, "situations": self.situations, "errors": self.errors}
