"""A recording as the control loop sees it: a channel that draws measured frames."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cds_gym.control.options import Options
from cds_gym.control.receivers import Receiver
from cds_gym.control.scenario import Scenario
from cds_gym.control.setup import Block, Setup
from cds_gym.ngnle.recordings.frames import MIN_FRAMES, Frames, load_frames
from cds_gym.ngnle.recordings.recording import Recording
from cds_gym.ngnle.simulated import Scoring, error_kind

RECORDING_VERSION = 1  # tables record it: raise it with any change to which frames a block draws
# The loop's memory axis stands for the rate's position, with a table node on each. Exact in float32.
SPACING = 1 / 16


@dataclass(frozen=True, eq=False)
class Recorded(Scoring):
    """One split of a recording."""

    frames: Frames
    split: str

    def send(self, noise: float, memory: float, frames: int, rng: np.random.Generator, side: int) -> Block:
        """Distinct frames, drawn at random from one side's pool.

        A cycle's block always fits its pool. Only calibration asks for more, and gets the whole pool several
        times over: that averages over the very frames that cycles draw from, though it adds no precision.
        """
        pool = self.frames.pool(round(math.log10(memory) / SPACING), self.split, side)
        draws = [
            rng.choice(pool, min(left, len(pool)), replace=False) for left in range(frames, 0, -len(pool))
        ]
        return self.frames.take(np.concatenate(draws))

    def identity(self) -> dict[str, Any]:
        return {
            "recording": [RECORDING_VERSION, self.frames.digest],
            "split": self.split,
            "errors": self.errors,
        }


def recorded_setup(
    env_id: str, options: Options, source: Any, split: str, errors: str | None, thresholds: Any
) -> Setup:
    """The control problem on the recording at `source`: its rates, and nothing hidden that drifts."""
    recording = Recording.of(source)
    with _naming(recording):
        frames = load_frames(recording)
        rates, labels = frames.rows.rates, frames.rows.labels
        receiver = Receiver.choose(
            options.perceptor, len(labels), lambda: frames.take(frames.pool(0, "train", 0)[:4])
        )
        if options.frames is None:
            # At most half of a pool where the rows allow, so that one block differs from the next.
            options = replace(
                options, frames=max(min(frames.smallest_pool // 2, receiver.frames), MIN_FRAMES)
            )
    rules = options.rules(
        receiver,
        rates=rates,
        start_rate=rates[0],
        rate_unit=_unit(frames.rows.rate_name),
        thresholds=thresholds,
    )
    with _naming(recording):
        frames.require(rules.frames)
    # Only labels that count up from 0 or 1 say which bits they stand for.
    counted = any(labels == tuple(range(first, first + len(labels))) for first in (0, 1))
    errors = error_kind(errors, len(labels), frames.repeats or not counted)
    channel = Recorded(len(labels), errors, frames, split)
    noise, memory = np.ones((1, len(rates))), 10 ** (SPACING * np.arange(len(rates)))
    return Setup(
        env_id,
        rules,
        Scenario(),
        channel,
        receiver,
        noise,
        0 * noise,
        memory,
        node_spacing=(1, SPACING),
        smooth=False,
    )


@contextmanager
def _naming(recording: Recording) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{recording.path}: {' '.join(str(error).splitlines())}") from error


def _unit(rate_name: str) -> str:
    """The unit in a column name such as "rate (Gb/s)" or "rate_gbps"."""
    unit = re.search(r"[(\[]([\w/ ]+)[)\]]$|[ _](\w*(?:bps|bd|baud|hz))$", rate_name, re.IGNORECASE)
    return unit[1] or unit[2] if unit else "recorded units"
