"""The equalising perceptor: a filter shortens the channel, and the trellis searches what is left of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from cds_gym.perception.equalizers.equalizer import FUTURE_REACH, REACH, Equalizer, part, within
from cds_gym.perception.equalizers.least_squares import FittedFilter, Regression, fed_back
from cds_gym.perception.equalizers.stage import Detector, Stage
from cds_gym.perception.equalizers.terms import linear, orders
from cds_gym.perception.equalizers.trial import Trial
from cds_gym.perception.sequence.perceptor import MAX_LENGTH, SequencePerceptor

PRODUCTS = (16, 32, 64, 96, 128)  # at each focus level, the most terms of the second order, and of the third
SECOND_PASS_FOCUS = 2
_BAND_EDGES = np.r_[1, 2, 4, 8 : max(REACH) + 1 : 8]  # the lags in a band share a prior variance
_PRODUCTS_IN_GROUP = 16
_ERROR_EVENT = 12  # a wrong decision spoils about this many later ones


@dataclass(frozen=True)
class _Candidate:
    """A filter on some columns of a regression, and how it does on held-out symbols."""

    columns: np.ndarray
    filter: FittedFilter
    output: np.ndarray
    trial: Trial

    @property
    def memory(self) -> int:
        return len(self.filter.feedback)


class EqualizingPerceptor(Equalizer):
    """Shortens the channel to `focus` earlier symbols with a long filter, and decides on a trellis.

    The filter is fitted jointly with that short response (Falconer and Magee, 1973), and keeps only the bands
    of taps that matter. Held-out training symbols then decide on each of these changes: a shorter memory;
    Volterra terms; a second pass that cancels distant echoes with the first one's soft decisions; and no
    filter at all, which leaves the sequence perceptor. `Equalizer` has the arguments.
    """

    version = 1

    def _design(self, streams: np.ndarray, labels: np.ndarray) -> list[Stage]:
        passes = [self._first_pass(streams, labels)]
        if self.focus >= SECOND_PASS_FOCUS:
            second = self._second_pass(streams, labels, passes[0])
            if second.trial.beats(passes[0].trial, 2):
                passes.append(second)

        self._unfiltered: SequencePerceptor | None = None
        if self.samples_per_symbol == 1:
            make = partial(SequencePerceptor, self.focus, len(self.classes_))
            received = self.layout_.received(self.samples_)
            # Short frames give it the benefit of the doubt: it alone has taps for each position.
            margin = -2 if labels.shape[1] <= MAX_LENGTH else 1
            if Trial.of(make, received, labels).beats(passes[-1].trial, margin):
                self._unfiltered = make().fit(received, labels)
        return [
            Stage.of(each.filter, each.output, labels, each.memory, each.trial.sharpness) for each in passes
        ]

    def _first_pass(self, streams: np.ndarray, labels: np.ndarray) -> _Candidate:
        taps, most = self._linear_terms(), min(PRODUCTS[self.focus], labels.size // 16)
        second, third = (self._inputs.nonlinear_terms(order, most) for order in (2, 3))
        regression = Regression(streams, np.r_[taps, second, third], labels, self.levels_, self.focus)
        best = self._candidate(regression, np.arange(len(taps)), self.focus)
        while best.memory:
            shorter = self._candidate(regression, best.columns, best.memory // 2)
            if not shorter.trial.beats(best.trial, 0.5):
                break
            best = shorter
        # Products always lower the squared error, if only by squashing the output: decisions must judge them.
        kept = best.columns
        for count in (len(second), len(second) + len(third)):
            curved = self._candidate(regression, np.r_[kept, len(taps) + np.arange(count)], best.memory)
            if curved.trial.beats(best.trial, 1.5):
                best = curved
        return best

    def _second_pass(self, streams: np.ndarray, labels: np.ndarray, first: _Candidate) -> _Candidate:
        terms = np.r_[first.filter.terms, self._decision_terms()]
        streams = self._with_decisions(streams, first.trial.posteriors)
        regression = Regression(streams, terms, labels, self.levels_, first.memory)
        return self._candidate(regression, np.arange(len(terms)), first.memory)

    def _candidate(self, regression: Regression, columns: np.ndarray, memory: int) -> _Candidate:
        """The filter on the relevant ones of these columns that leaves `memory` symbols to the trellis."""
        groups, variances = _groups(regression.terms[columns], self._inputs.count)
        earlier = regression.feedback_columns(memory)
        columns, ridge = regression.relevant(
            np.r_[columns, earlier], np.r_[groups, 0 * earlier], np.r_[variances, np.ones(len(earlier))]
        )
        found, output = regression.filter(columns, ridge)
        trial = Trial.of(
            partial(Detector, memory, len(self.classes_), found.centres), output, regression.labels
        )
        return _Candidate(columns[: len(found.terms)], found, output, trial)

    def _decision_terms(self) -> np.ndarray:
        """Soft decisions on the symbols beyond the trellis's memory, and beyond the reach of its errors."""
        frames, time = self.labels_.shape
        reach = min(REACH[self.focus], time // 2, frames * time // (8 * self.levels_.shape[1]))
        lags = [*range(-reach, -self.focus), *range(_ERROR_EVENT, min(reach, FUTURE_REACH))]
        return linear(
            (self._inputs.count + axis, lag) for lag in lags for axis in range(self.levels_.shape[1])
        )

    def _with_decisions(self, streams: np.ndarray, posteriors: np.ndarray) -> np.ndarray:
        return np.concatenate([streams, np.moveaxis(posteriors @ self.levels_, 2, 0)])

    def _passes(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The last filter's output, and the posteriors for it."""
        streams, (first, *second) = self._inputs.streams(samples), self._stages
        output = first.filter(streams)
        for stage in second:
            output = stage.filter(self._with_decisions(streams, first.posteriors(output)))
        return output, self._stages[-1].posteriors(output)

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
        own, settings = part("unfiltered", arrays), {"focus": self.focus, "situations": len(self.classes_)}
        self._unfiltered = SequencePerceptor.from_arrays(settings, own) if own else None


def _groups(terms: np.ndarray, sample_streams: int) -> tuple[np.ndarray, np.ndarray]:
    """Which terms share a prior variance, with the constant as group 0, and a first guess at each."""
    order, (stream, lag) = orders(terms), terms[:, 0].T
    band = np.sign(lag) * np.searchsorted(_BAND_EDGES, np.abs(lag), side="right")
    for each in (2, 3):
        band[order == each] = np.arange(np.count_nonzero(order == each)) // _PRODUCTS_IN_GROUP
    groups = np.unique(np.c_[order, stream >= sample_streams, band], axis=0, return_inverse=True)[1]
    return groups.ravel(), np.where(order > 1, 1e-4, 0.3 / (1 + np.abs(band)) ** 2)
