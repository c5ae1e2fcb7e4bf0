"""A recording as the control loop sees it: a channel that draws measured frames."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cds_gym.control.options import Options
from cds_gym.control.receivers import Receiver
from cds_gym.control.rules import ControlRules
from cds_gym.control.scenario import Scenario
from cds_gym.control.setup import Block, Setup
from cds_gym.ngnle.recordings.frames import MIN_FRAMES, Frames, load_frames
from cds_gym.ngnle.recordings.recording import Recording
from cds_gym.ngnle.simulated import Scoring, error_kind
from cds_gym.perception import Perceptor

# Tables record it, for bursts and for a stream. Raise it with any change to what a block holds or scores.
RECORDING_VERSIONS = {False: 1, True: 2}
# The loop's memory axis stands for the rate's position, with a table node on each. Exact in float32.
SPACING = 1 / 16
GUARD_ROWS = 64  # at each end of a stream's block. They give the others their history, and are not scored.


@dataclass(frozen=True, eq=False)
class Recorded(Scoring):
    """One split of a recording."""

    frames: Frames
    split: str

    def send(self, noise: float, memory: float, frames: int, rng: np.random.Generator, side: int) -> Block:
        """Distinct frames from one side's pool: an unbroken stretch of a stream, or bursts drawn at random.

        A cycle's block always fits its pool. Only calibration asks for more, and gets the pool several times
        over: that averages over the very frames that cycles draw from, though it adds no precision.
        """
        pool = self.frames.pool(round(math.log10(memory) / SPACING), self.split, side)
        most = len(pool)
        if self.frames.continuous and frames > most:  # break only between the groups that calibration scores
            most -= most % ControlRules.training_frames
        draws = [
            pool[rng.integers(len(pool) - count + 1) :][:count]
            if self.frames.continuous
            else rng.choice(pool, count, replace=False)
            for count in (min(left, most) for left in range(frames, 0, -most))
        ]
        return self.frames.take(np.concatenate(draws))

    def error_rate(self, sent: np.ndarray, decided: np.ndarray) -> float:
        guard = min(GUARD_ROWS, sent.size // 8) if self.frames.continuous else 0
        scored = slice(guard, sent.size - guard)
        return super().error_rate(sent.ravel()[scored], decided.ravel()[scored])

    def identity(self) -> dict[str, Any]:
        known = [RECORDING_VERSIONS[self.frames.continuous], self.frames.digest]
        return {"recording": known, "split": self.split, "errors": self.errors}


class StreamReceiver(Receiver):
    """Its perceptors take a block's frames as the one stream that they are."""

    def make(self, focus: int) -> Any:
        return _OnStream(super().make(focus))


@dataclass(frozen=True)
class _OnStream:
    """What the loop asks of a perceptor, with the frames joined on the way in and cut on the way out."""

    model: Perceptor

    def fit(self, received: np.ndarray, sent: np.ndarray) -> Self:
        self.model.fit(_joined(received), _joined(sent))
        return self

    def decide(self, received: np.ndarray) -> tuple[np.ndarray, float]:
        decided, assurance = self.model.decide(_joined(received))
        return _cut(decided, len(received)), assurance

    def predict(self, received: np.ndarray) -> np.ndarray:
        return _cut(self.model.predict(_joined(received)), len(received))

    def spread(self, received: np.ndarray, sent: np.ndarray) -> float:
        return self.model.spread(_joined(received), _joined(sent))

    def scaled(self, received: np.ndarray, sent: np.ndarray, factor: float) -> np.ndarray:
        return _cut(self.model.scaled(_joined(received), _joined(sent), factor), len(received))


def _joined(frames: np.ndarray) -> np.ndarray:
    return np.moveaxis(frames, 0, -2).reshape(1, *frames.shape[1:-1], -1)


def _cut(stream: np.ndarray, frames: int) -> np.ndarray:
    return np.moveaxis(stream.reshape(*stream.shape[1:-1], frames, -1), -2, 0)


def recordings_of(source: Any, rates: Sequence[float] | None) -> tuple[Recording, ...]:
    """What an environment's `recording` names, which is one or a list, each with its one of `rates`."""
    recordings = tuple(map(Recording.of, source if isinstance(source, list | tuple) and source else [source]))
    if rates is None:
        return recordings
    if np.shape(rates) != (len(recordings),):
        raise ValueError(f"with recording, rates must list one for each of the {len(recordings)} files")
    return tuple(replace(recording, rate=rate) for recording, rate in zip(recordings, rates, strict=True))


def recorded_setup(
    env_id: str,
    options: Options,
    recordings: tuple[Recording, ...],
    split: str,
    errors: str | None,
    thresholds: Any,
) -> Setup:
    """The control problem on these recordings: their rates, and nothing hidden that drifts."""
    frames = load_frames(recordings)
    rates, labels = frames.rates, frames.labels
    receiver = (StreamReceiver if frames.continuous else Receiver).choose(
        options.perceptor or "equalizing", len(labels), lambda: frames.take(frames.pool(0, "train", 0)[:4])
    )
    if "samples_per_symbol" in receiver.settings:  # a row already holds all of its symbol's samples
        receiver = replace(receiver, settings=receiver.settings | {"samples_per_symbol": 1})
    if options.frames is None:
        # At most half of a pool where the rows allow, so that one block differs from the next.
        options = replace(options, frames=max(min(frames.smallest_pool // 2, receiver.frames), MIN_FRAMES))
    unit = _unit(frames.rate_name)
    rules = options.rules(receiver, rates=rates, start_rate=rates[0], rate_unit=unit, thresholds=thresholds)
    frames.require(rules.frames)
    # Only labels that count up from 0 or 1 say which bits they stand for.
    counted = any(labels == tuple(range(first, first + len(labels))) for first in (0, 1))
    errors = error_kind(errors, len(labels), frames.persistent or not counted)
    channel = Recorded(len(labels), errors, frames, split)
    noise, memory = np.ones((1, len(rates))), 10 ** (SPACING * np.arange(len(rates)))
    spacing = (1, SPACING)
    return Setup(
        env_id,
        rules,
        Scenario(),
        channel,
        receiver,
        noise,
        0 * noise,
        memory,
        node_spacing=spacing,
        smooth=False,
    )


def _unit(rate_name: str) -> str:
    """The unit in a column name such as "rate (Gb/s)" or "rate_gbps"."""
    unit = re.search(r"[(\[]([\w/ ]+)[)\]]$|[ _](\w*(?:bps|bd|baud|hz))$", rate_name, re.IGNORECASE)
    return unit[1] or unit[2] if unit else "recorded units"
