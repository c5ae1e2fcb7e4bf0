"""The standard equalisers. Each takes the lengths that do best on held-out training symbols."""

import numpy as np

from cds_gym._support.kernels import kernel
from cds_gym.perception.equalizers.equalizer import REACH, Equalizer
from cds_gym.perception.equalizers.least_squares import FittedFilter, Regression
from cds_gym.perception.equalizers.stage import Stage

LENGTHS = np.array([0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256])  # symbols to each side
FEEDBACK_LENGTHS = (0, 1, 2, 4, 8, 32, 128, 256)
PRODUCT_COUNTS = (0, 8, 16, 32, 64, 128)


class LinearPerceptor(Equalizer):
    """A least-squares linear equaliser, widely linear on complex samples, that decides each symbol alone.

    The focus level only caps its length. `Equalizer` has the arguments.
    """

    version = 1

    def _design(self, streams: np.ndarray, labels: np.ndarray) -> list[Stage]:
        regression = Regression(streams, self._linear_terms(), labels, self.levels_)
        return [Stage.of(*regression.filter(_best_length(regression, len(regression.terms))), labels)]

    def _equalized(self, samples: np.ndarray) -> np.ndarray:
        return self._stages[0].filter(self._inputs.streams(samples))

    def _detect(self, samples: np.ndarray) -> np.ndarray:
        return self._stages[0].posteriors(self._equalized(samples))


class VolterraPerceptor(LinearPerceptor):
    """The linear equaliser with products of two and of three nearby samples."""

    def _design(self, streams: np.ndarray, labels: np.ndarray) -> list[Stage]:
        taps, most = self._linear_terms(), min(max(PRODUCT_COUNTS), labels.size // 16)
        second, third = (self._inputs.nonlinear_terms(order, most) for order in (2, 3))
        regression = Regression(streams, np.r_[taps, second, third], labels, self.levels_)
        columns = _best_length(regression, len(taps))
        for start, products in ((len(taps), second), (len(taps) + len(second), third)):
            options = [np.r_[columns, start : start + min(count, len(products))] for count in PRODUCT_COUNTS]
            columns = min(options, key=regression.held_out_error)
        return [Stage.of(*regression.filter(columns), labels)]


class DecisionFeedbackPerceptor(LinearPerceptor):
    """The linear equaliser, fitted jointly with a filter on its own earlier decisions."""

    def _design(self, streams: np.ndarray, labels: np.ndarray) -> list[Stage]:
        most = min(REACH[self.focus], labels.shape[1] // 2, labels.size // 8)
        regression = Regression(streams, self._linear_terms(), labels, self.levels_, most)
        # Feedback takes work off the forward filter, so that need not be much longer than a linear one.
        taps = min(2 * len(_best_length(regression, len(regression.terms))) + 32, len(regression.terms))
        options = []
        for lags in sorted({min(lags, most) for lags in FEEDBACK_LENGTHS}):
            found, output = regression.filter(_best_length(regression, taps, lags))
            output, decisions = self._with_feedback(found, output)
            # Scored on its own decisions, since errors propagate. The distance settles a tie.
            distance = np.mean((output.swapaxes(1, 2) - self.levels_[labels]) ** 2)
            options.append(((np.count_nonzero(decisions != labels), distance), found, output))
        return [Stage.of(*min(options, key=lambda option: option[0])[1:], labels)]

    def _equalized(self, samples: np.ndarray) -> np.ndarray:
        return self._with_feedback(self._stages[0].filter, super()._equalized(samples))[0]

    def _with_feedback(self, found: FittedFilter, output: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # What each label adds to the later estimates, [situations, axes, lags].
        echoes = np.ascontiguousarray(np.einsum("sa,kab->sbk", self.levels_, found.feedback), np.float32)
        return _feed_back(output, echoes, found.centres)


def _best_length(regression: Regression, taps: int, lags: int = 0) -> np.ndarray:
    """The columns of the best filter on the first `taps` terms, which are in order of their distance."""
    distances = np.abs(regression.terms[:taps, 0, 1])
    counts = np.unique(np.searchsorted(distances, LENGTHS, side="right"))
    options = [np.r_[:count, regression.feedback_columns(lags)] for count in counts]
    return min(options, key=regression.held_out_error)


@kernel
def _feed_back(output: np.ndarray, echoes: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Decide each symbol as the nearest centre, and add its `echoes` to the estimates that follow."""
    frames, axes, time = output.shape
    estimates, decisions = output.copy(), np.zeros((frames, time), np.uint8)
    for f in range(frames):
        for n in range(time):
            least = np.inf
            for label in range(len(centres)):
                distance = 0.0
                for a in range(axes):
                    distance += (estimates[f, a, n] - centres[label, a]) ** 2
                if distance < least:
                    least, decisions[f, n] = distance, label
            for a in range(axes):
                later, echo = estimates[f, a, n + 1 :], echoes[decisions[f, n], a]
                for k in range(min(len(later), len(echo))):
                    later[k] += echo[k]
    return estimates, decisions
