"""Recorded SNRs on an even clock, which FiberWDM-v0 replays in place of its model."""

from dataclasses import dataclass

import numpy as np

from cds_gym._support.checks import number, one_of, whole
from cds_gym.spec import SPLITS
from cds_gym.wdm.lightpaths import MAX_LIGHTPATHS
from cds_gym.wdm.modes import TransceiverMode, checked_modes

SPLIT_SHARES = (0.5, 0.7)  # of all readings, where training ends and where validation does
LEAST_STEPS = 10


@dataclass(frozen=True, eq=False)
class Trace:
    """`snr_db` is [time, lightpaths], with NaN where nothing is known. `modes` are the transceivers' own."""

    snr_db: np.ndarray
    step_hours: float
    names: tuple[str, ...] = ()
    modes: tuple[TransceiverMode, ...] | None = None
    source: str = ""  # how the SNRs were found, as a sentence

    def __post_init__(self) -> None:
        snr_db = np.array(self.snr_db, np.float32, order="C")
        if snr_db.ndim != 2 or len(snr_db) < LEAST_STEPS:
            raise ValueError(
                f"a trace is [time, lightpaths] with {LEAST_STEPS} times or more, not {snr_db.shape}"
            )
        count = whole("the number of lightpaths", snr_db.shape[1], 1, MAX_LIGHTPATHS)
        names = tuple(self.names) or tuple(f"lightpath {at}" for at in range(count))
        if len(names) != count or len(set(names)) != count:
            raise ValueError(f"a trace of {count} lightpaths needs as many different names")
        if (np.abs(snr_db) > 100).any():
            raise ValueError("a trace's SNRs must lie from −100 to 100 dB, or be NaN")
        if (unread := np.isnan(snr_db).all(axis=0)).any():
            raise ValueError(f"the trace has no reading of {names[unread.argmax()]}")
        number("step_hours", self.step_hours, 1e-6, 1e4)
        object.__setattr__(self, "snr_db", snr_db)
        object.__setattr__(self, "names", names)
        if self.modes is not None:
            object.__setattr__(self, "modes", checked_modes(self.modes))

    def stretch(self, split: str) -> np.ndarray:
        """The times that belong to "train", "validation" or "test"."""
        one_of("split", split, SPLITS)
        ends, at = self._split_ends(), SPLITS.index(split)
        return self.snr_db[ends[at] : ends[at + 1]]

    @property
    def planned_snr_db(self) -> np.ndarray:
        """Each lightpath's median in training. One that is lit later is planned on its first reading."""
        first = self.snr_db[np.isfinite(self.snr_db).argmax(axis=0), np.arange(len(self.names))]
        median = np.ma.median(np.ma.masked_invalid(self.stretch("train")), axis=0)
        return np.where(np.ma.getmaskarray(median), first, median).astype(float)

    @property
    def note(self) -> str:
        """What was recorded and how it is split, for a report to state."""
        hours = [f"{steps * self.step_hours:,.6g}" for steps in np.diff(self._split_ends())]
        return (
            f"{len(self.names):,} lightpaths in steps of {60 * self.step_hours:g} minutes: {hours[0]} hours "
            f"for training, then {hours[1]} for validation and {hours[2]} for the test, in which "
            f"{np.isnan(self.stretch('test')).mean():.1%} of the readings are missing. {self.source}"
        ).strip()

    def _split_ends(self) -> list[int]:
        """By readings and not by hours, so that no split falls into a gap. Each has two times or more."""
        readings, ends = np.isfinite(self.snr_db).sum(axis=1).cumsum(), [0]
        for share, later in zip(SPLIT_SHARES, (4, 2), strict=True):
            end = int(np.searchsorted(readings, round(share * readings[-1]))) + 1
            ends.append(min(max(end, ends[-1] + 2), len(readings) - later))
        return [*ends, len(readings)]
