"""Putting a capture's samples in step with the symbols that were sent."""

from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from cds_gym.perception.samples import MAX_AXES, MAX_SAMPLES_PER_SYMBOL

SEARCHED_SYMBOLS = 2**18  # the start of each stream that is correlated
SIGNIFICANT = 7.5  # standard deviations: chance reaches this at some lag in under one capture in 10,000
REPEATS = (
    "the scored symbols repeat the training ones. A long filter or a network can learn the pattern itself, "
    "so error rates may be lower than on fresh data"
)


class Alignment(NamedTuple):
    """`sent[n]` shows in the samples from `samples_per_symbol * n + delay_samples` on."""

    samples_per_symbol: int = 1
    delay_samples: int = 0
    looped: bool = False  # what was sent is one period of a pattern that the samples hold again and again

    def apply(self, sent: np.ndarray, samples: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
        """The first symbol that has samples, the symbols from there on, and a row of samples for each."""
        size, delay = self.samples_per_symbol, self.delay_samples
        first, end = -(delay // size), (len(samples) - delay) // size
        if not self.looped:
            first, end = max(first, 0), min(end, len(sent))
        received = samples[size * first + delay : size * end + delay].reshape(end - first, -1)
        return first % len(sent), np.resize(np.roll(sent, -first), end - first), received


def align(sent: np.ndarray, samples: np.ndarray, samples_per_symbol: int | None = None) -> Alignment | None:
    """Correlate labels [symbols] with samples [time, dimension], by default at any samples a symbol.

    The correlation is circular: an instrument plays its pattern in a loop, and a capture starts anywhere.
    """
    head = sent[:SEARCHED_SYMBOLS]
    bits = (head >> np.arange(int(head.max()).bit_length())[:, None] & 1).astype(np.float32)
    bits -= bits.mean(axis=1, keepdims=True)
    most = min(MAX_SAMPLES_PER_SYMBOL, MAX_AXES // samples.view(np.float32).shape[1])
    sizes = [samples_per_symbol] if samples_per_symbol else range(1, most + 1)
    axes = _axes(samples[: sizes[-1] * SEARCHED_SYMBOLS])
    first = next((size for size in sizes if _correlate(bits, axes[:, ::size])[1]), None)
    if first is None:  # situations that last many rows, as a sensor's do, may give no sharp peak
        is_slow = len(sent) == len(samples) and np.count_nonzero(np.diff(sent)) < len(sent) / 8
        return Alignment() if is_slow else None
    # Every other symbol of a PRBS is that PRBS again, so it also shows, less strongly, at half its size.
    powers = {
        size: np.stack([_correlate(bits, axes[:, phase::size])[0] for phase in range(size)], axis=1).ravel()
        for size in (first, 2 * first, 4 * first, 8 * first)
        if size == first or (size in sizes and _correlate(bits, axes[:, ::size])[1])
    }
    size = min(size for size in powers if powers[size].max() > 0.6 * max(map(np.max, powers.values())))
    power = np.sum([np.roll(powers[size], -phase) for phase in range(size)], axis=0)
    # A pattern that repeats within `sent` gives several equal peaks. The smallest delay is the likeliest.
    is_peak = power == ndimage.maximum_filter1d(power, 16 * size + 1, mode="wrap")
    peaks = np.flatnonzero(is_peak & (power > 0.9 * power.max()))
    delay = int(peaks[np.minimum(peaks, len(power) - peaks).argmin()])
    lap, looped = _lap(bits, axes[:, delay % size :: size][:, :SEARCHED_SYMBOLS], delay // size)
    if looped := looped and len(head) == len(sent):
        lap = -int(2 * delay > len(power))
    return Alignment(size, delay + lap * len(power), looped)


def _axes(samples: np.ndarray) -> np.ndarray:
    """The real axes and their power, about zero and with wild samples cut off: [axes, time]."""
    axes = samples.view(np.float32).T
    axes = np.clip(axes, *np.quantile(axes[:, :100_000], [0.002, 0.998], axis=1, keepdims=True).astype("f"))
    axes -= axes.mean(axis=1, keepdims=True, dtype=float)
    axes /= axes.std(axis=1, keepdims=True) + 1e-30
    power = (axes**2).mean(axis=0)
    return np.vstack([axes, power - power.mean()])


def _correlate(bits: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, bool]:
    """The summed squared correlations at each lag, and whether any stands out from those at other lags."""
    axes, period = axes[:, :SEARCHED_SYMBOLS], bits.shape[1]
    folded = _laps(axes, period, 0).sum(axis=1) / axes.shape[1]
    squares = fft.irfft(fft.rfft(folded)[:, None] * fft.rfft(bits).conj(), period) ** 2
    variances = np.median(squares[..., :: period // 4096 + 1], axis=-1) / 0.455  # as for normal values
    variances = np.maximum(variances, np.outer(axes.var(axis=1), bits.var(axis=1)) / axes.shape[1])
    return squares.sum(axis=(0, 1)), bool((squares.max(axis=-1) > SIGNIFICANT**2 * variances).any())


def _lap(bits: np.ndarray, axes: np.ndarray, lag: int) -> tuple[int, bool]:
    """Which lap of the circle holds the pattern, counted from `lag`, and whether the others hold it too."""
    period = bits.shape[1]
    lengths = _laps(np.ones((1, axes.shape[1])), period, period - lag)[0].sum(axis=1)
    products = np.einsum("alt,bt->lab", _laps(axes, period, period - lag), bits).reshape(len(lengths), -1)
    matches = products @ products.sum(axis=0)
    best = int(matches.argmax())
    match, length = matches.sum() - matches[best], lengths.sum() - lengths[best]
    return best - 1, bool(
        length > min(period / 2, 2000) and match / length > matches[best] / lengths[best] / 2
    )


def _laps(axes: np.ndarray, period: int, lead: int) -> np.ndarray:
    return np.pad(axes, ((0, 0), (lead, -(lead + axes.shape[1]) % period))).reshape(len(axes), -1, period)


def repeats(earlier: np.ndarray, later: np.ndarray) -> bool:
    """Whether stretches of 128 `later` labels occur among the `earlier` ones, other than by chance."""
    known, starts = earlier.tobytes(), np.linspace(0, max(len(later) - 128, 0), 32).astype(int)
    stretches = (later[start : start + 128] for start in starts)
    return any(np.count_nonzero(np.diff(labels)) > 32 and labels.tobytes() in known for labels in stretches)
