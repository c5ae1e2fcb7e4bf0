"""Features of frames, in three nested sets that trade time for accuracy, and features of whole data sets."""

import numpy as np
from scipy import fft

from cds_gym.selection.modulation.signals import SAMPLES_PER_SYMBOL, root_raised_cosine, unit_power

_TINY = 1e-6


def _power(values: np.ndarray) -> np.ndarray:
    return values.real**2 + values.imag**2


def _correlation(frames: np.ndarray, lag: int) -> np.ndarray:
    return np.vecdot(frames[:, :-lag], frames[:, lag:]) / (frames.shape[1] - lag)


def moments(frames: np.ndarray) -> np.ndarray:
    """Five low-order moments of unit-power frames."""
    power, size = _power(frames), frames.shape[1]
    step = _correlation(frames, 2)
    columns = [frames.mean(axis=1), (frames * frames).mean(axis=1), np.vecdot(power, power) / size, step]
    return np.column_stack([*map(np.abs, columns), np.angle(step)])


def instantaneous(frames: np.ndarray) -> np.ndarray:
    """Statistics of the smoothed envelope and frequency (after Azzouz and Nandi), and correlations."""
    smooth = unit_power(frames[:, :-3] + frames[:, 1:-2] + frames[:, 2:-1] + frames[:, 3:])
    envelope = np.abs(smooth)
    frequency = np.abs(np.angle(smooth[:, 2:] * smooth[:, :-2].conj()))
    columns = [np.log(envelope.std(axis=1) + _TINY), (envelope < 0.4).mean(axis=1)]
    columns += [frequency.mean(axis=1), np.log(frequency.std(axis=1) + _TINY)]
    columns += [np.abs(_correlation(frames, lag)) for lag in (4, 8, 16)]
    return np.column_stack([*columns, _correlation(smooth * smooth, SAMPLES_PER_SYMBOL).real])


def cumulants(frames: np.ndarray) -> np.ndarray:
    """Cumulants of the matched filter's symbols at the best timing, and spectral lines of signal powers."""
    count, size = frames.shape
    spectrum = fft.fft(frames)
    filtered = fft.ifft(spectrum * root_raised_cosine(fft.fftfreq(size)).astype(np.float32))
    phases = filtered.reshape(count, -1, SAMPLES_PER_SYMBOL)
    energy = _power(phases).mean(axis=1)
    symbols = unit_power(phases[np.arange(count), 1:-1, energy.argmax(axis=1)])
    square, power = symbols * symbols, _power(symbols)
    second = square.mean(axis=1)
    columns = [np.abs(second), np.abs((square * square).mean(axis=1) - 3 * second**2)]
    columns += [(power**2).mean(axis=1) - _power(second) - 2, np.log(power.std(axis=1) + _TINY)]
    columns += [energy.mean(axis=1), energy.std(axis=1), np.log(_power(spectrum).max(axis=1) + _TINY)]
    # Padding finds the line of a power of the symbols wherever the carrier offset has moved it.
    columns += [np.abs(fft.fft(values, 64)).max(axis=1) for values in (square, square * square)]
    lines = _power(fft.fft(unit_power(filtered) ** 2))
    half_rate = size // SAMPLES_PER_SYMBOL // 2
    columns += [np.log(lines[:, [half_rate, -half_rate]].sum(axis=1) + _TINY)]
    return np.column_stack(columns)


# A classifier on one of these sets is given all the sets before it too.
FEATURE_SETS = {"moments": moments, "instantaneous": instantaneous, "cumulants": cumulants}


def describe(frames: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """A training set's spectral flatness, and the share of its moments' variance that the classes explain."""
    spectrum = _power(fft.fft(frames)).mean(axis=0) + _TINY
    values = moments(frames)
    within = sum(
        values[labels == label].var(axis=0) * np.mean(labels == label) for label in np.unique(labels)
    )
    separation = 1 - np.mean((within + _TINY) / (values.var(axis=0) + _TINY))
    return float(np.exp(np.log(spectrum).mean()) / spectrum.mean()), float(separation)
