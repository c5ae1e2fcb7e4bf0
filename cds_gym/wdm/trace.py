"""Recorded SNRs on an even clock, which FiberWDM-v0 replays in place of its model."""

from dataclasses import dataclass

import numpy as np

from cds_gym._support.checks import number, one_of, whole
from cds_gym.spec import SPLITS
from cds_gym.wdm.lightpaths import MAX_LIGHTPATHS
from cds_gym.wdm.modes import Mode, checked_modes

SPLIT_ENDS = (0, 0.5, 0.7, 1)  # training, validation and test follow each other in time
LEAST_STEPS = 10


@dataclass(frozen=True, eq=False)
class Trace:
    """`snr_db` is [time, lightpaths], with NaN where nothing is known. `modes` are the transceivers' own."""

    snr_db: np.ndarray
    step_hours: float
    names: tuple[str, ...] = ()
    modes: tuple[Mode, ...] | None = None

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
        number("step_hours", self.step_hours, 1e-6, 1e4)
        object.__setattr__(self, "snr_db", snr_db)
        object.__setattr__(self, "names", names)
        if self.modes is not None:
            object.__setattr__(self, "modes", checked_modes(self.modes))

    def stretch(self, split: str) -> np.ndarray:
        """The times that belong to "train", "validation" or "test"."""
        one_of("split", split, SPLITS)
        start, end = (round(share * len(self.snr_db)) for share in SPLIT_ENDS[SPLITS.index(split) :][:2])
        return self.snr_db[start:end]
