"""The measured accuracy and time of every classifier on every data set."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np

from cds_gym._support.storage import load_arrays, save_arrays

KIND = "classifier table"
FORMAT = 1
SHIPPED = Path(__file__).with_name("modulations.npz")


@dataclass(frozen=True, eq=False)
class Table:
    """A row for each data set and a column for each classifier."""

    # [classifiers]
    algorithm: np.ndarray
    setting: np.ndarray
    time_error: np.ndarray  # the mean gap between two timings of the same run, as a share of the shorter
    # [data sets]
    split: np.ndarray
    name: np.ndarray
    snr_db: np.ndarray  # NaN if unknown
    modulations: np.ndarray  # joined by spaces
    classes: np.ndarray
    train_frames: np.ndarray
    test_frames: np.ndarray
    flatness: np.ndarray
    separation: np.ndarray
    # [data sets, classifiers]
    accuracy: np.ndarray
    seconds: np.ndarray  # one thread's CPU time to extract features, train, and classify the test frames

    @property
    def accuracy_error(self) -> np.ndarray:
        """The binomial standard error of each accuracy."""
        return np.sqrt(self.accuracy * (1 - self.accuracy) / self.test_frames[:, None])

    def save(self, path: str | Path, made_with: dict[str, str]) -> None:
        """Write one file, with a record of the signals and the library versions that were measured."""
        save_arrays(path, KIND, FORMAT, made_with, vars(self))

    @classmethod
    def load(cls, path: str | Path = SHIPPED) -> Self:
        """Read what `save` wrote; by default, the table that ships."""
        arrays = load_arrays(path, KIND, FORMAT)[1]
        if missing := [field.name for field in fields(cls) if field.name not in arrays]:
            raise ValueError(f"{path} is damaged: it has no {missing[0]}")
        return cls(**{field.name: arrays[field.name] for field in fields(cls)})
