"""Training receivers on the first part of a capture, and deciding the rest."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cds_gym.control.receivers import Receiver
from cds_gym.ngnle.recordings.capture import Capture
from cds_gym.perception import Equalizer, Perceptor

MAX_TRAINING = 2**17  # symbols: the latest of the training part
CURVE_SYMBOLS = 2**18  # scored for each point of a curve
TRAINING_LENGTHS = (250, 1000, 4000, 16_000, 64_000)
_PIECE, _CONTEXT = 2**19, 1024  # symbols decided at once, and those given to either side for the filters


@dataclass(frozen=True, eq=False)
class Tryout:
    """A receiver with one way to feed it. `inputs(rows)` turns a capture's rows into its `received`."""

    make: Callable[[int], Perceptor]
    inputs: Callable[[np.ndarray], np.ndarray]
    described: str = ""
    focus: int = 0

    def fit(self, capture: Capture, start: int, stop: int) -> Perceptor:
        """A model of these symbols, or of the latest of them."""
        rows = slice(max(start, stop - MAX_TRAINING), stop)
        return self.make(self.focus).fit(self.inputs(capture.received[rows]), capture.sent[rows])

    def apply(self, method: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, start: int) -> np.ndarray:
        """A model's `method` on `rows[start:]`, with the rows before as its history."""
        parts = []
        for first in range(start, len(rows), _PIECE):
            lead = min(first, _CONTEXT)
            parts.append(method(self.inputs(rows[first - lead : first + _PIECE + _CONTEXT]))[lead:][:_PIECE])
        return np.concatenate(parts)

    def errors(self, capture: Capture, start: int, split: int, stop: int) -> np.ndarray:
        """Where a model of the symbols from `start` to `split` is wrong on those from there to `stop`."""
        decided = self.apply(self.fit(capture, start, split).predict, capture.received[:stop], split)
        return decided != capture.sent[split:stop]


@dataclass(frozen=True, eq=False)
class Result:
    """One receiver on the scored symbols."""

    trial: Tryout
    model: Perceptor
    decided: np.ndarray
    fit_seconds: float
    decide_seconds: float
    by_focus: dict[int, np.ndarray]  # where it is wrong, at each level
    by_length: dict[int, np.ndarray]  # and after training on so many symbols


def score(name: str, capture: Capture, split: int) -> Result:
    """Train the receiver `name` on the symbols before `split`, and decide the others.

    An equaliser runs at its highest focus, and chooses its lengths itself. Any other receiver gets the form
    of input and the focus that do best on the last quarter of the training symbols.
    """
    candidates = list(_trials(name, capture))

    def held_out_errors(trial: Tryout) -> int:
        stop = min(split, MAX_TRAINING)
        return int(trial.errors(capture, split - stop, split - stop // 4, split).sum())

    levels = candidates[0]
    if len(candidates) > 1:  # at focus 1, which is quick and already sees the neighbours
        levels = min(candidates, key=lambda trials: held_out_errors(trials[:2][-1]))
    trial = levels[-1] if isinstance(levels[0].make(0), Equalizer) else min(levels, key=held_out_errors)
    stop, trained = split + CURVE_SYMBOLS, min(split, MAX_TRAINING)
    by_focus = {each.focus: each.errors(capture, 0, split, stop) for each in levels if each is not trial}
    by_length = {}
    for length in (length for length in TRAINING_LENGTHS if length < 0.7 * trained):
        # So few symbols may be too few to align, or to learn from.
        with suppress(ValueError), warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            by_length[length] = trial.errors(capture, split - length, split, stop)
    began = time.process_time()  # last, when every kernel is compiled
    model = trial.fit(capture, 0, split)
    fitted = time.process_time()
    decided = trial.apply(model.predict, capture.received, split)
    seconds = fitted - began, time.process_time() - fitted
    by_focus[trial.focus] = by_length[trained] = decided[:CURVE_SYMBOLS] != capture.sent[split:stop]
    return Result(trial, model, decided, *seconds, dict(sorted(by_focus.items())), by_length)


def stream(rows: np.ndarray, size: int) -> np.ndarray:
    """Rows of `size` samples as [time], or [dimension, time]. Two real columns are I and Q."""
    samples = np.ascontiguousarray(rows).reshape(len(rows) * size, -1)
    if samples.shape[1] == 2 and not np.iscomplexobj(samples):
        samples = samples.view(np.complex64)
    return samples[:, 0] if samples.shape[1] == 1 else samples.T


def strongest_phase(capture: Capture) -> int:
    """The sample of a symbol that its label explains most of."""
    sent, size = capture.sent[:MAX_TRAINING], capture.alignment.samples_per_symbol
    axes = capture.received[:MAX_TRAINING].view(np.float32).reshape(len(sent), size, -1)
    means = np.array([axes[sent == label].mean(axis=0) for label in np.unique(sent)])
    return int(means.var(axis=0).sum(axis=1).argmax())


def _trials(name: str, capture: Capture) -> Iterator[list[Tryout]]:
    """For each form of input that the receiver may take, a trial at each focus level."""
    situations, size = len(capture.labels), capture.alignment.samples_per_symbol
    receiver = Receiver.choose(name, situations)
    forms: dict[str, Callable[[np.ndarray], np.ndarray]]
    if issubclass(receiver.kind, Equalizer):
        receiver = replace(receiver, settings=receiver.settings | {"samples_per_symbol": size})
        yield [
            Tryout(receiver.make, partial(stream, size=size), "", f) for f in range(receiver.max_focus + 1)
        ]
        return
    phase = strongest_phase(capture)
    forms = {"one sample a symbol": lambda rows: stream(np.split(rows, size, axis=1)[phase], 1)}
    if size > 1 or np.iscomplexobj(stream(capture.received[:1], 1)):
        forms["all real axes as a vector"] = lambda rows: rows.view(np.float32).T
    for number, (described, inputs) in enumerate(forms.items()):
        try:
            receiver = Receiver.choose(name, situations, partial(_probe, capture, inputs))
        except ValueError:  # too many axes for this receiver
            if number == 0:
                raise
        else:
            yield [Tryout(receiver.make, inputs, described, f) for f in range(receiver.max_focus + 1)]


def _probe(capture: Capture, inputs: Callable[[np.ndarray], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    return capture.sent[:512], inputs(capture.received[:512])
