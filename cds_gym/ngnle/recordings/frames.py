"""A recording cut into frames of consecutive rows, and those dealt to the splits and their two sides."""

import hashlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cds_gym.control.rules import ControlRules
from cds_gym.control.setup import Block
from cds_gym.ngnle.recordings.array_files import read_arrays
from cds_gym.ngnle.recordings.csv_files import read_csv
from cds_gym.ngnle.recordings.recording import Recording, check_size
from cds_gym.ngnle.recordings.rows import Rows, collect, label_text
from cds_gym.spec import SPLITS

POOLS = 2 * len(SPLITS)
MIN_FRAMES = 2 * ControlRules.training_frames
FRAME_ROWS = (126, 63, 42, 21, 14)  # the simulators' frame, and lengths that divide it
_READERS = dict.fromkeys((".csv", ".tsv", ".txt", ".dat"), read_csv) | dict.fromkeys(
    (".npz", ".mat"), read_arrays
)
_SURE_TO_OCCUR = 30  # rows of a situation that a pool can expect, past which having none is no accident


@dataclass(frozen=True, eq=False)
class Frames:
    """Each rate's frames go to the splits in thirds, in time order, and there to the two sides in turn."""

    rows: Rows
    length: int  # rows in a frame
    starts: tuple[np.ndarray, ...]  # each frame's first row, for each rate

    def pool(self, rate_index: int, split: str, side: int) -> np.ndarray:
        """The first rows of the frames that one side of a split draws from."""
        starts = self.starts[rate_index]
        return starts[: len(starts) // POOLS * POOLS].reshape(len(SPLITS), -1, 2)[
            SPLITS.index(split), :, side
        ]

    @property
    def smallest_pool(self) -> int:
        """The most frames that a block can hold at every rate."""
        return min(map(len, self.starts)) // POOLS

    def take(self, starts: np.ndarray) -> Block:
        """Copies of the frames that begin at these rows."""
        sent, received = (
            np.ascontiguousarray(sliding_window_view(values, self.length, axis=0)[starts])
            for values in (self.rows.sent, self.rows.received)
        )
        return sent, received

    def require(self, frames: int) -> None:
        """Refuse a block size that some rate could fill only by repeating frames."""
        for index, starts in enumerate(self.starts):
            if len(starts) < POOLS * frames:
                at_rate = self.rows.rate_index == index
                rows, usable = np.count_nonzero(at_rate), len(starts) * self.length
                runs = (
                    f", of which {usable:,} lie in unbroken frames," if rows - usable >= self.length else ""
                )
                raise ValueError(
                    f"too few rows at rate {self.rows.rates[index]:.12g}: it has {rows:,}{runs} and needs "
                    f"{POOLS * frames * self.length:,}, which is {frames:,} frames of {self.length} "
                    "consecutive rows to train on and as many to score, in each of three splits"
                )

    @cached_property
    def repeats(self) -> bool:
        """Whether situations follow themselves far more often than independent ones would."""
        sent = self.rows.sent[: 2**20]
        return bool(np.mean(sent[1:] == sent[:-1]) > ((np.bincount(sent) / len(sent)) ** 2).sum() + 0.1)

    @cached_property
    def digest(self) -> str:
        """The same for the same measurements, whatever the file's name, format or spelling."""
        rows = self.rows
        summary = hashlib.sha256(
            repr((rows.rates, self.length, rows.received.shape, rows.received.dtype.str)).encode()
        )
        for values in (rows.rate_index, rows.sent, rows.received):
            summary.update(values.data)
        return summary.hexdigest()

    def __deepcopy__(self, _: dict) -> "Frames":
        return self


def load_frames(recording: Recording) -> Frames:
    """Read a recording, or share the copy that this process already holds if the file has not changed."""
    path = Path(recording.path).expanduser()
    status = path.stat()
    return _load(recording, path.absolute(), (status.st_ino, status.st_mtime_ns), status.st_size)


@lru_cache(maxsize=4)
def _load(recording: Recording, path: Path, _stamp: tuple[int, int], size_bytes: int) -> Frames:
    if path.suffix.lower() not in _READERS:
        raise ValueError(f"a recording's name must end in one of {', '.join(_READERS)}")
    check_size(size_bytes)
    rows = collect(_READERS[path.suffix.lower()](path, recording))
    for what, values in (("rate", rows.rates), ("situation", rows.labels)):
        if len(values) < 2:
            raise ValueError(f"every row has the {what} {label_text(values[0])}, and at least two are needed")
    for length in [recording.frame_rows] if recording.frame_rows else FRAME_ROWS:
        frames = Frames(rows, length, _frame_starts(rows, length))
        if frames.smallest_pool >= MIN_FRAMES:
            break
    frames.require(MIN_FRAMES)
    _check_situations(frames)
    return frames


def _frame_starts(rows: Rows, length: int) -> tuple[np.ndarray, ...]:
    """Frames never cross a change of rate: the rows left over before one go unused."""
    edges = np.r_[0, np.flatnonzero(np.diff(rows.rate_index)) + 1, len(rows.rate_index)]
    counts = np.diff(edges) // length
    before = np.cumsum(counts) - counts
    starts = np.repeat(edges[:-1] - before * length, counts) + np.arange(counts.sum()) * length
    rate_index = rows.rate_index[starts]
    return tuple(starts[rate_index == index] for index in range(len(rows.rates)))


def _check_situations(frames: Frames) -> None:
    """Catch a misspelt label, and rows sorted by situation, where a pool of one label is never wrong."""
    rows, size = frames.rows, len(frames.rows.labels)
    totals = np.zeros(size, int)
    for index, rate in enumerate(rows.rates):
        pools = (frames.pool(index, split, side) for split in SPLITS for side in (0, 1))
        counts = np.array([np.bincount(frames.take(pool)[0].ravel(), minlength=size) for pool in pools])
        totals += counts.sum(axis=0)
        for pool, label in np.argwhere((counts == 0) & (counts.mean(axis=0) > _SURE_TO_OCCUR)):
            raise ValueError(
                f"at rate {rate:.12g}, situation {label_text(rows.labels[label])} is absent from half or "
                f"all of the {SPLITS[pool // 2]} split: rows must be in time order, with the situations mixed"
            )
    for label in np.flatnonzero(totals < POOLS):
        raise ValueError(
            f"row {rows.first_rows[label]}: situation {label_text(rows.labels[label])} has too few rows to "
            f"learn and score: it has {totals[label]} in frames, and needs at least {POOLS}"
        )
