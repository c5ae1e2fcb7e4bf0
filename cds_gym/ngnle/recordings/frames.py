"""Captures cut into frames of consecutive rows, and those dealt to the splits and their two sides."""

import hashlib
import logging
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from cds_gym.control.rules import ControlRules
from cds_gym.control.setup import Block
from cds_gym.ngnle.recordings.alignment import REPEATS, repeats
from cds_gym.ngnle.recordings.capture import Capture, read_capture
from cds_gym.ngnle.recordings.column import Label, label_text
from cds_gym.ngnle.recordings.recording import Recording
from cds_gym.spec import SPLITS

POOLS = 2 * len(SPLITS)
MIN_FRAMES = 2 * ControlRules.training_frames
MAX_RATES = 512
FRAME_ROWS = (126, 63, 42, 21, 14)  # the simulators' frame, and lengths that divide it
_SURE_TO_OCCUR = 60  # rows of a situation that a split can expect, past which having none is no accident


@dataclass(frozen=True, eq=False)
class Frames:
    """Each rate's frames go to the splits in thirds, in time order, and each split has two sides."""

    name: str  # of the files, for messages
    labels: tuple[Label, ...]
    rates: tuple[float, ...]  # rising
    rate_name: str
    rate_index: np.ndarray  # uint16 [rows]
    sent: np.ndarray  # uint8 [rows]
    received: np.ndarray  # [rows] or [rows, dimension]
    continuous: bool  # each frame follows on from the last, and is no burst of its own
    length: int = FRAME_ROWS[0]  # rows in a frame

    @cached_property
    def starts(self) -> list[np.ndarray]:
        """Each frame's first row, for each rate. The rows left over before a change of rate go unused."""
        edges = np.r_[0, np.flatnonzero(np.diff(self.rate_index)) + 1, len(self.rate_index)]
        counts = np.diff(edges) // self.length
        before = np.cumsum(counts) - counts
        starts = np.repeat(edges[:-1] - before * self.length, counts) + np.arange(counts.sum()) * self.length
        return [starts[self.rate_index[starts] == index] for index in range(len(self.rates))]

    def pool(self, rate_index: int, split: str, side: int) -> np.ndarray:
        """The first rows of one side's frames: half of a stream's split, or every other burst in it."""
        starts = self.starts[rate_index]
        third = np.split(starts[: len(starts) // POOLS * POOLS], len(SPLITS))[SPLITS.index(split)]
        return np.split(third, 2)[side] if self.continuous else third[side::2]

    @property
    def smallest_pool(self) -> int:
        """The most frames that a block can hold at every rate."""
        return min(map(len, self.starts)) // POOLS

    def take(self, starts: np.ndarray) -> Block:
        """Copies of the frames that begin at these rows."""
        windows = (sliding_window_view(values, self.length, axis=0) for values in (self.sent, self.received))
        sent, received = (np.ascontiguousarray(frames[starts]) for frames in windows)
        return sent, received

    def require(self, frames: int) -> None:
        """Refuse a block size that some rate could fill only by repeating frames."""
        for index, starts in enumerate(self.starts):
            if len(starts) < POOLS * frames:
                rows, usable = np.count_nonzero(self.rate_index == index), len(starts) * self.length
                runs = f", of which {usable:,} lie in unbroken frames," * bool(rows - usable >= self.length)
                raise ValueError(
                    f"{self.name}: too few rows at rate {self.rates[index]:.12g}: it has {rows:,}{runs} and "
                    f"needs {POOLS * frames * self.length:,}, which is {frames:,} frames of {self.length} "
                    "consecutive rows to train on and as many to score, in each of three splits"
                )

    @cached_property
    def persistent(self) -> bool:
        """Whether situations follow themselves far more often than independent ones would."""
        sent = self.sent[: 2**20]
        return bool(np.mean(sent[1:] == sent[:-1]) > ((np.bincount(sent) / len(sent)) ** 2).sum() + 0.1)

    @cached_property
    def digest(self) -> str:
        """The same for the same measurements, whatever the file's name, format or spelling."""
        layout = (self.rates, self.length, self.received.shape, self.received.dtype.str)
        summary = hashlib.sha256(repr(layout).encode())
        for values in (self.rate_index, self.sent, self.received):
            summary.update(values.data)
        return summary.hexdigest()

    def __deepcopy__(self, _: dict) -> "Frames":
        return self


def load_frames(recordings: tuple[Recording, ...]) -> Frames:
    """Read recordings, or share the copy that this process already holds if no file has changed."""
    statuses = [Path(file).expanduser().stat() for recording in recordings for file in recording.files]
    return _load(recordings, tuple((s.st_dev, s.st_ino, s.st_mtime_ns, s.st_size) for s in statuses))


@lru_cache(maxsize=4)
def _load(recordings: tuple[Recording, ...], _stamps: tuple) -> Frames:
    name, frame_rows = ", ".join(str(each.files[-1]) for each in recordings), recordings[0].frame_rows
    if any(each.frame_rows != frame_rows for each in recordings):
        raise ValueError(f"{name}: every file needs the same frame_rows")
    captures = [read_capture(recording) for recording in recordings]
    first, several = captures[0], len(captures) > 1
    for recording, capture in zip(recordings, captures, strict=True):
        if several and capture.rates is None:
            raise ValueError(f"{recording.files[-1]} has no rate: give `rates`, one for each file")
        if not _alike(capture, first):
            raise ValueError(
                f"{recording.files[-1]} has other situations or samples than {recordings[0].files[-1]}"
            )
    each_rates = [np.ones(1) if capture.rates is None else capture.rates for capture in captures]
    rates = np.sort(pd.unique(np.concatenate(each_rates)))
    if len(rates) > MAX_RATES:
        raise ValueError(f"{name}: it has {len(rates):,} distinct rates, and the limit is {MAX_RATES}")
    parts = [
        (
            np.broadcast_to(rates.searchsorted(own).astype(np.uint16), len(capture.sent)),
            capture.sent,
            capture.received,
        )
        for own, capture in zip(each_rates, captures, strict=True)
    ]
    rate_index, sent, received = map(np.concatenate, zip(*parts, strict=True))
    whole = Frames(
        name,
        first.labels,
        tuple(rates.tolist()),
        first.rate_name,
        rate_index,
        sent,
        received.squeeze(),
        not frame_rows,
    )
    for length in [frame_rows] if frame_rows else FRAME_ROWS:
        if (frames := replace(whole, length=length)).smallest_pool >= MIN_FRAMES:
            break
    frames.require(MIN_FRAMES)
    _check_splits(frames)
    return frames


def _alike(capture: Capture, other: Capture) -> bool:
    """Whether two captures have the same kind of samples, and the same situations but for their scale."""
    if len({(len(c.labels), c.received.shape[1], c.received.dtype) for c in (capture, other)}) > 1:
        return False
    if any(isinstance(label, str) for label in capture.labels + other.labels):
        return capture.labels == other.labels
    points, others = (np.array(c.labels) / np.abs(c.labels).max() for c in (capture, other))
    return np.allclose(points, others, atol=0.01)


def _check_splits(frames: Frames) -> None:
    """Catch rows sorted by situation, where a split of one label is never wrong, and patterns that repeat."""
    repeated = False
    for index, rate in enumerate(frames.rates):
        splits = np.array_split(frames.sent[frames.rate_index == index], len(SPLITS))
        counts = np.array([np.bincount(sent, minlength=len(frames.labels)) for sent in splits])
        for split, label in np.argwhere((counts == 0) & (counts.mean(axis=0) > _SURE_TO_OCCUR)):
            raise ValueError(
                f"{frames.name}: at rate {rate:.12g}, situation {label_text(frames.labels[label])} is "
                f"absent from the {SPLITS[split]} split: rows must be in time order, not sorted"
            )
        repeated |= repeats(splits[0], splits[-1])
    if repeated:
        logging.getLogger(__name__).warning("%s: %s", frames.name, REPEATS)
