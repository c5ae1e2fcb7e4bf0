"""The grid perceptor's inner loops: from samples to cells, and from cells to decisions."""

import numpy as np

from cds_gym._support.kernels import kernel

_STEPS = 2**24 - 1  # a table entry holds a posterior in its upper 24 bits, and a label in the lower 8


def pack(labels: np.ndarray, posteriors: np.ndarray) -> np.ndarray:
    """Table entries for decisions and their posteriors."""
    return (np.minimum(posteriors, 1) * _STEPS).astype(np.uint32) << 8 | labels.astype(np.uint32)


@kernel
def locate(
    samples: np.ndarray, low: tuple[np.float32, ...], scale: tuple[np.float32, ...], bins: np.ndarray
) -> np.ndarray:
    """Each symbol's cell: a digit for each lag and axis, with `bins[lag]` steps, the present sample first."""
    frames, time, _ = samples.shape
    axes = len(low)  # known when compiling, which lets the loop over time vectorise
    flat, cells = samples.reshape(frames, time * axes), np.zeros((frames, time), np.int32)
    for f in range(frames):
        for lag in range(len(bins)):
            size, source, target = np.float32(bins[lag]), flat[f], cells[f, lag:]
            for n in range(time - lag):
                cell = target[n]
                for a in range(axes):
                    place = (source[n * axes + a] - low[a]) * scale[a] * size
                    place = min(place if place > 0 else np.float32(0), size - np.float32(1))
                    cell = np.int32(cell * bins[lag] + np.int32(place))
                target[n] = cell
    return cells


@kernel
def read(
    table: np.ndarray, cells: np.ndarray, start: int, stop: int, labels: np.ndarray, confidence: np.ndarray
) -> None:
    """Unpack the entries of `cells` into `labels` and `confidence`, at positions `start` to `stop`."""
    for f in range(len(cells)):
        for n in range(np.uint64(start), np.uint64(min(stop, cells.shape[1]))):
            entry = table[np.uint32(cells[f, n])]
            labels[f, n], confidence[f, n] = entry & 255, np.float32(entry >> 8) * np.float32(1 / _STEPS)
