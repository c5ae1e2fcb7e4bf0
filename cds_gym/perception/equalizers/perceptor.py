"""The equalising perceptor: a filter shortens the channel, and the trellis searches what is left of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from cds_gym.perception.equalizers.equalizer import (
    FUTURE_REACH,
    REACH,
    Detector,
    Equalizer,
    Stage,
    part,
    within,
)
from cds_gym.perception.equalizers.least_squares import Regression, fed_back
from cds_gym.perception.equalizers.terms import linear, orders
from cds_gym.perception.sequence.perceptor import MAX_LENGTH, SequencePerceptor

PRODUCTS = (16, 32, 64, 96, 128)  # at each focus level, the most terms of the second order, and of the third
SECOND_PASS_FOCUS = 2
_BAND_EDGES = np.r_[1, 2, 4, 8 : max(REACH) + 1 : 8]  # the lags in a band share a prior variance
_PRODUCTS_IN_GROUP = 16
_ERROR_EVENT = 12  # a wrong decision spoils about this many later ones
_LOSS_BLOCK = 32  # losses are summed over this many symbols, which makes them nearly independent


@dataclass(frozen=True)
class _Trial:
    """A candidate's posteriors on held-out training symbols, and their log loss in each block."""

    posteriors: np.ndarray
    losses: np.ndarray

    @classmethod
    def of(cls, make: Callable[[], SequencePerceptor], received: np.ndarray, labels: np.ndarray) -> "_Trial":
        """Each half of the symbols is decided by a perceptor that learned from the other."""
        by_frames = len(labels) > 1
        inputs, sent = (np.array_split(each, 2, axis=0 if by_frames else -1) for each in (received, labels))
        halves = [make().fit(inputs[1 - k], sent[1 - k]).predict_proba(inputs[k]) for k in (0, 1)]
        posteriors = np.concatenate(halves, axis=0 if by_frames else 1)
        losses = -np.log(np.take_along_axis(posteriors, labels[..., None], -1).ravel() + 1e-6)
        return cls(posteriors, np.add.reduceat(losses, np.arange(0, len(losses), _LOSS_BLOCK)))

    def beats(self, other: "_Trial", standard_errors: float) -> bool:
        """Whether its loss is lower by so many standard errors."""
        gains = other.losses - self.losses
        return bool(gains.mean() > standard_errors * gains.std() / len(gains) ** 0.5)


class EqualizingPerceptor(Equalizer):
    """Shortens the channel to `focus` earlier symbols with a long filter, and decides on a trellis.

    The filter is fitted jointly with that short response (Falconer and Magee, 1973), and keeps only the bands
    of taps that matter. Held-out training symbols then decide on three changes: Volterra terms; a second
    pass that cancels distant echoes with the first one's soft decisions; and no filter at all, which leaves
    the sequence perceptor. `Equalizer` has the arguments.
    """

    version = 1

    def _design(self, streams: np.ndarray, labels: np.ndarray) -> list[Stage]:
        taps = self._linear_terms()
        most = min(PRODUCTS[self.focus], labels.size // 16)
        terms = np.concatenate([taps, *(self._inputs.nonlinear_terms(order, most) for order in (2, 3))])
        regression = Regression(streams, terms, labels, self.levels_, self.focus)
        kept, stage, trial = self._candidate(regression, np.arange(len(taps)))
        _, curved, curved_trial = self._candidate(regression, np.r_[kept, len(taps) : len(terms)])
        if curved_trial.beats(trial, 1):
            stage, trial = curved, curved_trial
        stages = [stage]

        if self.focus >= SECOND_PASS_FOCUS:
            terms = np.r_[stage.filter.terms, self._decision_terms(len(streams))]
            streams = self._with_decisions(streams, trial.posteriors)
            regression = Regression(streams, terms, labels, self.levels_, self.focus)
            _, second, second_trial = self._candidate(regression, np.arange(len(terms)))
            if second_trial.beats(trial, 2):
                stages, trial = [stage, second], second_trial

        self._unfiltered: SequencePerceptor | None = None
        if self.samples_per_symbol == 1:
            make = partial(SequencePerceptor, self.focus, self.situations)
            received = self.layout_.received(self.samples_)
            # Short frames get the benefit of the doubt: only that model has taps for each position.
            if _Trial.of(make, received, labels).beats(trial, -2 if labels.shape[1] <= MAX_LENGTH else 0):
                self._unfiltered = make().fit(received, labels)
        return stages

    def _candidate(self, regression: Regression, columns: np.ndarray) -> tuple[np.ndarray, Stage, _Trial]:
        """The relevant ones of these terms, the stage that they give, and how it does on held-out symbols."""
        groups, variances = _groups(regression.terms[columns], self._inputs.count)
        memory = regression.feedback_columns(self.focus)
        columns, ridge = regression.relevant(
            np.r_[columns, memory], np.r_[groups, 0 * memory], np.r_[variances, np.ones(len(memory))]
        )
        found, output = regression.filter(columns, ridge)
        make = partial(Detector, self.focus, self.situations, found.centres)
        stage = Stage(found, make().fit(output, regression.labels))
        return columns[: len(found.terms)], stage, _Trial.of(make, output, regression.labels)

    def _decision_terms(self, first_stream: int) -> np.ndarray:
        """Soft decisions on the symbols beyond the trellis's memory, and beyond the reach of its errors."""
        frames, time = self.labels_.shape
        reach = min(REACH[self.focus], time // 2, frames * time // (8 * self.levels_.shape[1]))
        lags = [*range(-reach, -self.focus), *range(_ERROR_EVENT, min(reach, FUTURE_REACH))]
        return linear((first_stream + axis, lag) for lag in lags for axis in range(self.levels_.shape[1]))

    def _with_decisions(self, streams: np.ndarray, posteriors: np.ndarray) -> np.ndarray:
        return np.concatenate([streams, np.moveaxis(posteriors @ self.levels_, 2, 0)])

    def _passes(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The last filter's output, and the posteriors for it."""
        streams, (first, *second) = self._inputs.streams(samples), self._stages
        output = first.filter(streams)
        for stage in second:
            output = stage.filter(self._with_decisions(streams, first.detector.predict_proba(output)))
        return output, self._stages[-1].detector.predict_proba(output)

    def _detect(self, samples: np.ndarray) -> np.ndarray:
        if self._unfiltered:
            return self._unfiltered.predict_proba(self.layout_.received(samples))
        return self._passes(samples)[1]

    def _equalized(self, samples: np.ndarray) -> np.ndarray:
        output, posteriors = self._passes(samples)
        return output + fed_back(self._stages[-1].filter.feedback, self.levels_[posteriors.argmax(axis=-1)])

    def _state(self) -> dict[str, np.ndarray]:
        return super()._state() | within("unfiltered", self._unfiltered.arrays() if self._unfiltered else {})

    def _restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        super()._restore(arrays)
        own, settings = part("unfiltered", arrays), {"focus": self.focus, "situations": self.situations}
        self._unfiltered = SequencePerceptor.from_arrays(settings, own) if own else None


def _groups(terms: np.ndarray, sample_streams: int) -> tuple[np.ndarray, np.ndarray]:
    """Which terms share a prior variance, with the constant as group 0, and a first guess at each."""
    order, (stream, lag) = orders(terms), terms[:, 0].T
    band = np.sign(lag) * np.searchsorted(_BAND_EDGES, np.abs(lag), side="right")
    for each in (2, 3):
        band[order == each] = np.arange(np.count_nonzero(order == each)) // _PRODUCTS_IN_GROUP
    groups = np.unique(np.c_[order, stream >= sample_streams, band], axis=0, return_inverse=True)[1]
    return groups.ravel(), np.where(order > 1, 1e-4, 0.3 / (1 + np.abs(band)) ** 2)
