"""Finding the delay between what was sent and what was received, whatever level each label stands for."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, special

from cds_gym._support.checks import whole
from cds_gym.perception.outliers import tamed
from cds_gym.perception.samples import MAX_SAMPLES_PER_SYMBOL, labelled

MAX_DELAY = 1024  # symbols, either way
FALSE_ALARMS = 1e-5  # the chance that unrelated labels seem to align
_SEARCH_SYMBOLS = 2**15
_LEAST_OVERLAP = 0.1  # as a share of the shorter of the two
# A peak this close to the highest is a repeat of the pattern. 4-PAM made of one bit pattern and its delayed
# copy has a false peak at 0.8.
_EQUAL_PEAKS = 0.92
_IN_STEP = 0.5  # labels that explain this share of the peak as they are, stay as they are


class AlignmentError(ValueError):
    """At no delay do the labels explain the samples better than chance."""


def find_delay(received: ArrayLike, sent: ArrayLike, situations: int, samples_per_symbol: int = 1) -> int:
    """The delay d in symbols: `sent[n]` shows most at `received[samples_per_symbol * (n + d)]`.

    The arguments are those of an equaliser's `fit`. Raises `AlignmentError` if nothing aligns.
    """
    situations = whole("situations", situations, 2, 256)
    samples_per_symbol = whole("samples_per_symbol", samples_per_symbol, 1, MAX_SAMPLES_PER_SYMBOL)
    samples, labels, _ = labelled(received, sent, situations, samples_per_symbol, any_length=True)
    return best_delay(samples, labels)


def best_delay(samples: np.ndarray, labels: np.ndarray) -> int:
    """`find_delay` on checked samples [frames, time, axes] and labels [frames, their own time]."""
    frames = max(_SEARCH_SYMBOLS // labels.shape[1], 1)
    samples, labels = samples[:frames, :_SEARCH_SYMBOLS], labels[:frames, :_SEARCH_SYMBOLS]
    delays = np.arange(-MAX_DELAY, MAX_DELAY + 1)
    overlap = np.minimum(labels.shape[1], samples.shape[1] - delays) - np.maximum(-delays, 0)
    usable = overlap >= _LEAST_OVERLAP * min(labels.shape[1], samples.shape[1])
    delays, white = delays[usable], _whitened(samples)
    scores = _explained(white, labels, delays) / (overlap[usable] * len(labels))

    # Unrelated labels give a χ² score, widened where both they and the samples persist.
    freedom = max((len(np.unique(labels)) - 1) * len(white), 1)
    widening = max(np.median(scores) / special.chdtri(freedom, 0.5), 1)
    if scores.max() < widening * special.chdtri(freedom, FALSE_ALARMS / len(delays)):
        raise AlignmentError(
            f"nothing aligns: at no delay from {delays[0]:,} to {delays[-1]:,} symbols does sent explain "
            "received better than chance. Check that the two belong together, and samples_per_symbol"
        )
    if scores[delays == 0] >= _IN_STEP * scores.max():
        return 0
    high = scores >= _EQUAL_PEAKS * scores.max()
    nearest = delays[high][np.abs(delays[high]).argmin()]
    return int(delays[np.argmax(scores * (np.abs(delays - nearest) <= 2))])


def overlapping(samples: np.ndarray, labels: np.ndarray, delay: int) -> tuple[np.ndarray, np.ndarray]:
    """The symbols that have both a sample and a label, in step."""
    samples, labels = samples[:, max(delay, 0) :], labels[:, max(-delay, 0) :]
    time = min(samples.shape[1], labels.shape[1])
    return np.ascontiguousarray(samples[:, :time]), np.ascontiguousarray(labels[:, :time])


def _whitened(samples: np.ndarray) -> np.ndarray:
    """The up to four strongest components [components, frames, time], uncorrelated and of unit power."""
    rows = tamed(samples, np.zeros(samples.shape[:2], np.uint8)).reshape(-1, samples.shape[2]).astype(float)
    rows -= rows.mean(axis=0)
    rows /= np.maximum(rows.std(axis=0), 1e-30)
    powers, directions = np.linalg.eigh(rows.T @ rows / len(rows))
    kept = np.flatnonzero(powers > 1e-4)[-4:]
    white = (directions[:, kept] / np.sqrt(powers[kept])).T @ rows.T
    return white.astype(np.float32).reshape(len(kept), *samples.shape[:2])


def _explained(white: np.ndarray, labels: np.ndarray, delays: np.ndarray) -> np.ndarray:
    """At each delay, the squared sums of each class's samples, each over the class's share."""
    size = fft.next_fast_len(max(white.shape[2], labels.shape[1]) + int(np.abs(delays).max()), real=True)
    spectra, total = fft.rfft(white, size), np.zeros(len(delays))
    for label in np.unique(labels):
        members = (labels == label).astype(np.float32)
        share = members.mean()
        sums = fft.irfft((spectra * fft.rfft(members - share, size).conj()).sum(axis=1), size)
        total += (sums[:, delays] ** 2).sum(axis=0) / share
    return total
