"""A table of measurements of `symbol` fidelity: its file, and its layout for the compiled loop."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cds_gym._support.storage import load_arrays, save_arrays
from cds_gym.control.tables.grid import Axis
from cds_gym.control.tables.lookup import INTERPOLATED, MEMORY_GAPS, NOISE_GAPS, Statistic

KIND, FORMAT = "control table", 1
_RISING = Statistic.SPREAD  # the columns before this one rise when a model is stale or starved
_CACHE_LINE_BYTES = 64


class Cells(NamedTuple):
    """A table as the kernels read it. A point on a last node reads the next too, so that node is repeated."""

    # [focus, noise node, memory node, last block decoded, memory gap, noise gap, INTERPOLATED]
    models: np.ndarray
    nodes: np.ndarray  # the fresh model's [focus × noise node × memory node, Statistic]


@dataclass(frozen=True, eq=False)
class ControlTable:
    """Fresh models at every node, and how much worse other models do at the anchors."""

    identity: dict[str, Any]  # the channel, perceptor and block size that were measured
    noise: Axis
    memory: Axis
    fresh: np.ndarray  # [focus, noise node, memory node, Statistic]
    # [focus, previous block decoded, noise gap, memory gap, noise anchor, memory anchor, 5]: the rise in the
    # first four columns, then the deviation of the error from one such model to another
    stale: np.ndarray
    pedestal: float  # see `Setup`

    def save(self, path: Path) -> None:
        """Write the table."""
        axes = {"noise": asdict(self.noise), "memory": asdict(self.memory)}
        settings = {"identity": self.identity, **axes, "pedestal": self.pedestal}
        arrays = {"fresh": self.fresh.astype(np.float16), "stale": self.stale.astype(np.float16)}
        save_arrays(path, KIND, FORMAT, settings, arrays)

    @classmethod
    def load(cls, path: Path) -> "ControlTable":
        """Read what `save` wrote."""
        settings, arrays = load_arrays(path, KIND, FORMAT)
        try:
            noise, memory = Axis(**settings["noise"]), Axis(**settings["memory"])
            levels = settings["identity"]["levels"]
            fresh = arrays["fresh"].reshape(levels, noise.nodes, memory.nodes, len(Statistic))
            sizes = map(len, (noise.measured_gaps, memory.measured_gaps, noise.anchors, memory.anchors))
            stale = arrays["stale"].reshape(levels, 2, *sizes, 5)
            if not (np.isfinite(fresh).all() and np.isfinite(stale).all()):
                raise ValueError("it holds NaN or infinite values")
            return cls(settings["identity"], noise, memory, fresh, stale, float(settings["pedestal"]))
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is damaged: {error!r}") from error

    @cached_property
    def cells(self) -> Cells:
        """What every kind of model measures at every node."""
        fresh = self._fresh_at(_padded_nodes(self.noise), _padded_nodes(self.memory))
        fresh_at_anchors = self._fresh_at(self.noise.anchors, self.memory.anchors)
        rises = np.moveaxis(self.stale.astype(np.float32), -1, 0)
        rises[:_RISING] = self._with_pedestal(rises[:_RISING], fresh_at_anchors)
        rises = self._interpolated(rises)
        rises[:_RISING] = self._with_pedestal(rises[:_RISING], fresh, undo=True)
        column, focus, decoded, noise_gap, memory_gap, noise, memory = range(rises.ndim)
        models = _risen(fresh, rises).transpose(focus, noise, memory, decoded, memory_gap, noise_gap, column)
        return Cells(_aligned(models), fresh.reshape(len(Statistic), -1).T.copy())

    def _fresh_at(self, noise_nodes: Sequence[int], memory_nodes: Sequence[int]) -> np.ndarray:
        """[Statistic, focus, 1, 1, 1, noise node, memory node], to broadcast over the kinds of model."""
        fresh = self.fresh.astype(np.float32).take(noise_nodes, 1).take(memory_nodes, 2)
        return np.moveaxis(fresh, -1, 0)[:, :, None, None, None]

    def _with_pedestal(self, rises: np.ndarray, fresh: np.ndarray, undo: bool = False) -> np.ndarray:
        """Turn rises of log10(value) above `fresh` into those of log10(value + pedestal), or back."""
        if not self.pedestal:
            return rises
        values = 10 ** fresh[:_RISING]
        share = values / (values + self.pedestal)
        return np.log10(np.maximum(1 + (1 / share if undo else share) * (10**rises - 1), 0.5))

    def _interpolated(self, rises: np.ndarray) -> np.ndarray:
        """From the measured gaps to all gaps, and from the anchors to all nodes."""
        weights = (
            _parabolas(self.noise.measured_gaps, _padded_gaps(self.noise, NOISE_GAPS)),
            _parabolas(self.memory.measured_gaps, _padded_gaps(self.memory, MEMORY_GAPS)),
            _parabolas(self.noise.anchors, _padded_nodes(self.noise)),
            _parabolas(self.memory.anchors, _padded_nodes(self.memory)),
        )
        for matrix in weights:  # each takes the fourth axis, and puts its new one last
            rises = np.tensordot(rises, matrix, (3, 1))
        return rises

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return ControlTable, (self.identity, self.noise, self.memory, self.fresh, self.stale, self.pedestal)

    def __deepcopy__(self, _: dict) -> "ControlTable":
        return self


def _padded_nodes(axis: Axis) -> list[int]:
    return [*range(axis.nodes), axis.nodes - 1]


def _padded_gaps(axis: Axis, count: int) -> np.ndarray:
    return np.pad(axis.gaps, (0, count - len(axis.gaps)), "edge")


def _risen(fresh: np.ndarray, rises: np.ndarray) -> np.ndarray:
    """The cells of stale and starved models, from how far they lie above the fresh ones."""
    cells = np.broadcast_to(fresh[:INTERPOLATED], (INTERPOLATED, *rises.shape[1:])).copy()
    # The oracle's model is the fresh one, so no other may come out better by the luck of measuring.
    rises[Statistic.ERROR] = np.maximum(rises[Statistic.ERROR], 0)
    cells[:_RISING] = np.minimum(cells[:_RISING] + rises[:_RISING], 0)
    between_blocks, between_models = cells[Statistic.ERROR_DEVIATION], rises[_RISING]
    cells[Statistic.ERROR_DEVIATION] = np.sqrt(between_blocks**2 + between_models**2)
    return cells


def _aligned(values: np.ndarray) -> np.ndarray:
    """A copy that starts on a cache line, so that no cell lies across two."""
    buffer = np.empty(values.nbytes + _CACHE_LINE_BYTES, np.uint8)
    copy = np.ndarray(values.shape, values.dtype, buffer, offset=-buffer.ctypes.data % _CACHE_LINE_BYTES)
    copy[...] = values
    return copy


def _parabolas(known: ArrayLike, wanted: ArrayLike) -> np.ndarray:
    """Weights [wanted, known] of a parabola through the two points around, and the next nearest."""
    known, wanted = np.asarray(known, float), np.asarray(wanted, float)
    weights = np.zeros((len(wanted), len(known)), np.float32)
    for row, point in zip(weights, wanted, strict=True):
        above = min(max(np.searchsorted(known, point), 1), len(known) - 1)
        distances = abs(known - point)
        distances[above - 1 : above + 1] = -1
        nearest = np.argsort(distances, kind="stable")[:3]
        row[nearest] = np.linalg.inv(np.vander(known[nearest] - point))[-1]
    return weights
