"""One pass of a receiver: a filter, and the trellis that reads its output."""

from dataclasses import dataclass

import numpy as np

from cds_gym.perception.equalizers.least_squares import FittedFilter
from cds_gym.perception.sequence.perceptor import MAX_LENGTH, SequencePerceptor

_EDGE_SYMBOLS = 128


class Detector(SequencePerceptor):
    """The sequence perceptor behind a filter, which has found the class means and used the later samples."""

    least_lookahead_ridge = 1e12

    def __init__(self, focus: int, situations: int, centres: np.ndarray) -> None:
        super().__init__(focus, situations)
        self.centres = centres

    def _learn(self, samples: np.ndarray, labels: np.ndarray) -> None:
        super()._learn(interior(samples), interior(labels))

    def _class_means(self) -> np.ndarray:
        return ((self.centres - self.origin_) * self.gain_).astype(np.float32)


@dataclass(frozen=True)
class Stage:
    """A filter, and the detector that gives posteriors for its output."""

    filter: FittedFilter
    detector: Detector
    sharpness: float = 1.0  # the power to which they are raised, to calibrate them

    @classmethod
    def of(
        cls,
        found: FittedFilter,
        output: np.ndarray,
        labels: np.ndarray,
        memory: int = 0,
        sharpness: float = 1.0,
    ) -> "Stage":
        """With a detector of this `memory`, which learns from the filter's held-out `output`."""
        return cls(found, Detector(memory, len(found.centres), found.centres).fit(output, labels), sharpness)

    def posteriors(self, output: np.ndarray) -> np.ndarray:
        """[frames, time, situations], for the filter's output."""
        return sharpened(self.detector.predict_proba(output), self.sharpness)


def interior(frames: np.ndarray) -> np.ndarray:
    """Streams without their ends, where the filter lacks samples and errs more. Short frames stay whole."""
    time = frames.shape[1]
    edge = min(time // 16, _EDGE_SYMBOLS) * (time > MAX_LENGTH)
    return frames[:, edge : time - edge]


def sharpened(posteriors: np.ndarray, power: float) -> np.ndarray:
    """Posteriors raised to a power, and normalised again."""
    raised = posteriors ** np.float32(power)
    return raised / np.einsum("...s->...", raised)[..., None]
