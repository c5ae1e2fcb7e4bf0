"""What a capture's labels stand for: points, and bits."""

from dataclasses import dataclass

import numpy as np

from cds_gym.ngnle.recordings.capture import Capture

_LEAST_POSTERIOR = 1e-13  # so log-likelihood ratios stay within ±30


@dataclass(frozen=True, eq=False)
class Alphabet:
    """A row for each label."""

    values: np.ndarray  # as the file gave them
    points: (
        np.ndarray | None
    )  # levels or constellation points; None where the values are only names or indices
    bits: np.ndarray  # [labels, bits], with no column unless the labels number a power of two
    mapping: str  # how the bits were chosen, in words

    @classmethod
    def of(cls, capture: Capture) -> "Alphabet":
        """Gray code for levels, square QAM and PSK. Other labels spell their own position in binary."""
        values, size = np.array(capture.labels), len(capture.labels)
        points = None
        if values.dtype.kind == "c":
            values = values if values.imag.any() else values.real
            is_index = any(np.array_equal(values, first + np.arange(size)) for first in (0, 1))
            points = None if is_index and not _rises(capture) else values
        if size & (size - 1):
            return cls(values, points, np.zeros((size, 0), np.uint8), f"none for {size} situations")
        codes = None if points is None else _gray_codes(points)
        mapping = "each label's position in sorted order, in binary" if codes is None else "Gray code"
        bits = np.unpackbits((np.arange(size) if codes is None else codes).astype(np.uint8)[:, None], axis=1)
        return cls(values, points, bits[:, 9 - size.bit_length() :], mapping)

    def wrong_bits(self, sent: np.ndarray, decided: np.ndarray) -> np.ndarray:
        """How many bits of each symbol are wrong."""
        return (self.bits[:, None] != self.bits).sum(axis=-1, dtype=np.uint8)[sent, decided]

    def log_likelihood_ratios(self, posteriors: np.ndarray) -> np.ndarray:
        """ln P(bit is 0) / P(bit is 1), [symbols, bits]."""
        zero, one = (np.maximum(posteriors @ (self.bits == bit), _LEAST_POSTERIOR) for bit in (0, 1))
        return np.log(zero / one)


def _rises(capture: Capture) -> bool:
    """Whether the samples move steadily one way as the label rises, which tells levels from indices."""
    sent, received = capture.sent[:100_000], capture.received[:100_000].view(np.float32)
    if len(np.unique(sent)) < len(capture.labels):
        return False
    medians = np.array([np.median(received[sent == label], axis=0) for label in range(len(capture.labels))])
    steps = np.diff(medians @ (medians[-1] - medians[0]))
    return bool((steps > 0.2 * steps.mean()).all())


def _gray_codes(points: np.ndarray) -> np.ndarray | None:
    def ranks(values: np.ndarray) -> np.ndarray:
        levels = np.sort(values)
        return np.searchsorted(levels[:-1][np.diff(levels) > 1e-3 * abs(points).max()], values)

    def gray(rank: np.ndarray) -> np.ndarray:
        return rank ^ (rank >> 1)

    across, up = ranks(points.real), ranks(points.imag)
    if (across.max() + 1) * (up.max() + 1) == len(points):
        return gray(across) * (up.max() + 1) + gray(up)
    if np.allclose(abs(points), abs(points[0]), rtol=0.02):
        return gray(np.argsort(np.argsort((np.angle(points) + 1e-2) % (2 * np.pi))))
    return None
