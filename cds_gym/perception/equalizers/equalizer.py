"""What all equalisers share: alignment, the training symbols, long streams, and storage."""

import warnings
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import asdict, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cds_gym._support.checks import whole
from cds_gym._support.threads import thread_map
from cds_gym.perception.base import Perceptor
from cds_gym.perception.equalizers.alignment import AlignmentError, best_delay, overlapping
from cds_gym.perception.equalizers.least_squares import FittedFilter, learn_levels
from cds_gym.perception.equalizers.stage import Detector, Stage
from cds_gym.perception.equalizers.terms import Inputs
from cds_gym.perception.samples import MAX_SAMPLES_PER_SYMBOL, Labelled, label_frames, labelled
from cds_gym.perception.sequence.perceptor import RECENT_SYMBOLS, SequencePerceptor

REACH = (32, 64, 128, 192, 256)  # at each focus level, the earlier symbols whose samples a filter may use
FUTURE_REACH = 128  # the most later ones
MAX_TAPS = 1024
LEAST_SYMBOLS = 32
_LEVEL_TAPS = 256  # of the filter that finds the levels
_PIECE_SYMBOLS = 2**16  # a longer stream is decided in pieces
_MARGIN = 2 * max(REACH) + 64  # of a piece: two passes of a filter, and the trellis's settling


class Equalizer(Perceptor):
    """A perceptor for captures: it finds the delay and each label's level, and filters before it decides.

    `received` holds `samples_per_symbol` samples for each label. One stream may be longer or shorter than its
    labels. Decisions align with `sent`; a symbol whose samples are not in `received` gets its prior.

    Args:
        focus: How much the receiver may spend, from 0 to 4.
        situations: The number of labels, up to 64.
        samples_per_symbol: From 1 to 8.

    Attributes set by `fit`: `delay_`, as `find_delay` gives it; `classes_`, the labels that occur in
    training; and `levels_` [classes, 1 or 2]. Subclasses see labels as positions in `classes_`, so that
    a generous `situations` costs the trellis no states.
    """

    max_situations = SequencePerceptor.max_situations

    delay_: int

    def __init__(self, focus: int = 1, situations: int = 16, samples_per_symbol: int = 1) -> None:
        super().__init__(focus, situations)
        self.samples_per_symbol = whole("samples_per_symbol", samples_per_symbol, 1, MAX_SAMPLES_PER_SYMBOL)

    @property
    def terms_(self) -> int:
        """How many samples, products and earlier decisions the filters weigh for each symbol."""
        self._require_model()
        filters = [stage.filter for stage in self._stages]
        return sum(len(each.terms) - 1 + len(each.feedback) * self.levels_.shape[1] for each in filters)

    def equalize(self, received: ArrayLike, points: ArrayLike | None = None) -> np.ndarray:
        """One value for each symbol with the interference taken out, [..., time]: the constellation or eye.

        It has the units of `points`, the real or complex value that each label sent, or else of `levels_`.
        A symbol whose samples are not in `received` is NaN.
        """
        frames, shape = self._frames(received)
        if points is None:
            points = self.levels_ @ [1, 1j] if self.levels_.shape[1] == 2 else self.levels_[:, 0]
        else:
            points = np.asarray(points)
            if points.shape != (self.situations,) or points.dtype.kind not in "iufc":
                raise ValueError(
                    f"points must be {self.situations} numbers, one for each label, not {points!r}"
                )
            points = points[self.classes_]
        centres = self._stages[-1].filter.centres
        mapping = np.linalg.lstsq(np.c_[centres, np.ones(len(centres))], points)[0]
        (result,) = self._along(
            lambda piece: [self._equalized(piece).swapaxes(1, 2) @ mapping[:-1] + mapping[-1]],
            self.layout_.samples(frames),
            [np.complex64(np.nan) if points.dtype.kind == "c" else np.float32(np.nan)],
        )
        return result.reshape(shape)

    @abstractmethod
    def _design(self, streams: np.ndarray, labels: np.ndarray) -> list[Stage]:
        """Fit the filters and detectors to aligned training symbols."""

    @abstractmethod
    def _equalized(self, samples: np.ndarray) -> np.ndarray:
        """The estimates [frames, axes, time] of the levels, for aligned samples."""

    @abstractmethod
    def _detect(self, samples: np.ndarray) -> np.ndarray:
        """The posteriors [frames, time, classes], for aligned samples."""

    def _linear_terms(self) -> np.ndarray:
        """All the samples that the focus level, the frames and the number of training symbols allow."""
        reach = min(REACH[self.focus], self.labels_.shape[1] // 2)
        return self._inputs.linear_terms(
            reach, min(reach, FUTURE_REACH), min(MAX_TAPS, self.labels_.size // 2)
        )

    def _training(self, received: ArrayLike, sent: ArrayLike, afresh: bool) -> Labelled:
        samples, labels, layout = labelled(
            received, sent, self.situations, self.samples_per_symbol, any_length=True
        )
        if not afresh:
            return *overlapping(samples, labels, self.delay_), layout
        self._require_enough(labels)
        try:
            delay = best_delay(samples, labels)
        except AlignmentError as error:
            if samples.shape[1] != labels.shape[1]:
                raise
            # A dead link is a state that an episode must live through, and the posteriors tell of it.
            warnings.warn(f"{error}. Taking them as in step", RuntimeWarning, stacklevel=3)
            delay = 0
        samples, labels = overlapping(samples, labels, delay)
        self._require_enough(labels)
        self.delay_ = delay
        return samples, labels, layout

    def _require_enough(self, labels: np.ndarray) -> None:
        if labels.size < LEAST_SYMBOLS or labels.shape[1] <= 2 * self.focus:
            raise ValueError(
                f"focus {self.focus} needs at least {LEAST_SYMBOLS} training symbols, in frames of at least "
                f"{2 * self.focus + 1}, not {len(labels):,} frames of {labels.shape[1]:,}"
            )

    def _labelled(self, received: ArrayLike, sent: ArrayLike) -> Labelled:
        samples, labels, layout = super()._labelled(received, sent)
        return samples, np.roll(labels, self.delay_ if self.fitted else 0, axis=1), layout

    def _check(self, samples: np.ndarray) -> None:
        if not samples.size:
            raise ValueError(f"at a delay of {self.delay_:,} symbols, received and sent do not overlap")

    def _forget(self) -> None:
        self.samples_ = np.empty((0, 0, self.layout_.axes), np.float32)
        self.labels_ = np.empty((0, 0), np.uint8)

    def _learn(self, samples: np.ndarray, labels: np.ndarray) -> None:
        self.samples_, self.labels_ = _latest(self.samples_, samples), _latest(self.labels_, labels)
        thread_map(self._refit, [None])  # for its one BLAS thread, so that results do not depend on the cores

    def _refit(self, _: None) -> None:
        self._describe_training()
        labels = np.searchsorted(self.classes_, self.labels_).astype(np.uint8)
        streams, near = self._inputs.streams(self.samples_), min(labels.size // 8, _LEVEL_TAPS)
        self.levels_ = learn_levels(streams, self._linear_terms()[:near], labels, len(self.classes_))
        self._stages = self._design(streams, labels)

    def _describe_training(self) -> None:
        self._inputs, self.classes_ = Inputs.of(self.samples_, self.layout_), np.unique(self.labels_)
        if len(self.classes_) == 1:  # a detector needs two; the other gets prior zero
            self.classes_ = np.union1d(self.classes_, np.arange(2, dtype=np.uint8))

    def _posteriors(self, samples: np.ndarray) -> np.ndarray:
        def of_all(piece: np.ndarray) -> list[np.ndarray]:
            posteriors = np.zeros((*piece.shape[:2], self.situations), np.float32)
            posteriors[..., self.classes_] = self._detect(piece)
            return [posteriors]

        return self._along(of_all, samples, [np.float32(self.counts_ / self.counts_.sum())])[0]

    def _decide(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        def decisions(piece: np.ndarray) -> list[np.ndarray]:
            posteriors = self._detect(piece)
            best = posteriors.argmax(axis=-1, keepdims=True)
            return [self.classes_[best[..., 0]], np.take_along_axis(posteriors, best, -1)[..., 0]]

        commonest = [np.uint8(self.counts_.argmax()), np.float32(self.counts_.max() / self.counts_.sum())]
        labels, confidence = self._along(decisions, samples, commonest)
        return labels, confidence

    def _along(
        self, work: Callable[[np.ndarray], list[np.ndarray]], samples: np.ndarray, absent: list[Any]
    ) -> list[np.ndarray]:
        """The results of `work` in step with the labels, and `absent` where a symbol has no samples."""
        frames, time, delay = *samples.shape[:2], self.delay_
        results = [np.full((frames, time, *each.shape), each) for each in absent]
        end = min(time, time + delay)

        def fill(start: int) -> None:
            stop, first = min(start + _PIECE_SYMBOLS, end), max(start - _MARGIN, 0)
            for result, part in zip(results, work(samples[:, first : stop + _MARGIN]), strict=True):
                result[:, start - delay : stop - delay] = part[:, start - first : stop - first]

        thread_map(fill, range(max(delay, 0), end, _PIECE_SYMBOLS))
        return results

    def _state(self) -> dict[str, np.ndarray]:
        arrays = {
            name: np.asarray(getattr(self, f"{name}_")) for name in ("delay", "levels", "samples", "labels")
        }
        for number, stage in enumerate(self._stages):
            arrays |= within(f"filter{number}", asdict(stage.filter))
            arrays |= within(f"detector{number}", stage.detector.arrays())
        return arrays | {"stages": np.array([(each.detector.focus, each.sharpness) for each in self._stages])}

    def _restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.labels_ = label_frames(arrays["labels"], self.situations)
        self.samples_ = arrays["samples"].reshape(*self.labels_.shape, self.layout_.axes)
        self._describe_training()
        self.delay_, self.levels_ = int(arrays["delay"]), arrays["levels"].reshape(len(self.classes_), -1)
        self._stages = []
        for number, (focus, sharpness) in enumerate(arrays["stages"].tolist()):
            found = FittedFilter(*(arrays[f"filter{number}.{field.name}"] for field in fields(FittedFilter)))
            settings = {"focus": int(focus), "situations": len(self.classes_), "centres": found.centres}
            detector = Detector.from_arrays(settings, part(f"detector{number}", arrays))
            self._stages.append(Stage(found, detector, sharpness))


def within(name: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A part's arrays, under the names that they have in the whole model's."""
    return {f"{name}.{key}": array for key, array in arrays.items()}


def part(name: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The reverse of `within`."""
    return {key.partition(".")[2]: array for key, array in arrays.items() if key.startswith(f"{name}.")}


def _latest(kept: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The latest training frames. Those of unequal lengths are joined into one stream."""
    parts = [each for each in (kept, new) if each.size]
    if kept.size and kept.shape[1] != new.shape[1]:
        parts = [np.concatenate([each.reshape(1, -1, *new.shape[2:]) for each in parts], axis=1)]
    frames = max(RECENT_SYMBOLS // parts[0].shape[1], 1)
    return np.concatenate([each[-frames:, -RECENT_SYMBOLS:] for each in parts])[-frames:]
