"""A table of measurements of `symbol` fidelity: its file, and its layout for the compiled loop."""

import math
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cds_gym._support.storage import load_arrays, save_arrays
from cds_gym.control.records import GAP_BINS
from cds_gym.control.tables.grid import Axis
from cds_gym.control.tables.lookup import INTERPOLATED, Column

KIND, FORMAT = "control table", 1
_CACHE_LINE_BYTES = 64


@dataclass(frozen=True, eq=False)
class Table:
    """Fresh models at every node, and how much worse other models do at the anchors."""

    identity: dict[str, Any]  # the channel, perceptor and block size that were measured
    noise: Axis
    memory: Axis
    fresh: np.ndarray  # [focus, noise node, memory node, Column]
    # [focus, previous block decoded, noise gap, memory gap, noise anchor, memory anchor, 5]: the rise in the
    # first four columns, then the deviation of the error from one such model to another
    stale: np.ndarray
    pedestal: float  # see `Setup`

    def save(self, path: Path) -> None:
        """Write the table."""
        settings: dict[str, Any] = {
            "identity": self.identity,
            "noise": asdict(self.noise),
            "memory": asdict(self.memory),
        }
        settings["pedestal"] = self.pedestal
        arrays = {"fresh": self.fresh.astype(np.float16), "stale": self.stale.astype(np.float16)}
        save_arrays(path, KIND, FORMAT, settings, arrays)

    @classmethod
    def load(cls, path: Path) -> "Table":
        """Read what `save` wrote."""
        settings, arrays = load_arrays(path, KIND, FORMAT)
        try:
            noise, memory = Axis(**settings["noise"]), Axis(**settings["memory"])
            levels = settings["identity"]["levels"]
            fresh = arrays["fresh"].reshape(levels, noise.nodes, memory.nodes, len(Column))
            sizes = map(len, (noise.measured_gaps, memory.measured_gaps, noise.anchors, memory.anchors))
            stale = arrays["stale"].reshape(levels, 2, *sizes, 5)
            return cls(settings["identity"], noise, memory, fresh, stale, float(settings["pedestal"]))
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is damaged: {error!r}") from error

    @cached_property
    def cells(self) -> np.ndarray:
        """The flat array that the loop reads: [focus, layer, noise node, memory node, INTERPOLATED].

        There is a layer for each (decoded, noise gap, memory gap), and a last one for the other columns.
        """
        noise, memory = self.noise, self.memory
        # A point on an axis's last node reads the next one too, with weight 0: so each last node is repeated.
        rows, columns = (np.minimum(np.arange(axis.nodes + 1), axis.nodes - 1) for axis in (noise, memory))
        stale = np.moveaxis(self.stale.astype(np.float32), -1, 0)
        stale[:-1] = self._rescaled(stale[:-1], noise.anchors, memory.anchors, 1)
        for known, wanted in (
            (noise.measured_gaps, noise.gaps),
            (memory.measured_gaps, memory.gaps),
            (noise.anchors, rows),
            (memory.anchors, columns),
        ):
            stale = np.tensordot(stale, _parabolas(known, wanted), (3, 1))
        stale[:-1] = self._rescaled(stale[:-1], rows, columns, -1)

        fresh = self.fresh.astype(np.float32)[:, rows[:, None], columns]
        layers = _aligned((len(fresh), math.prod(stale.shape[2:5]) + 1, *fresh.shape[1:3], INTERPOLATED))
        layers[:, :-1], layers[:, -1] = fresh[:, None, ..., :INTERPOLATED], fresh[..., INTERPOLATED:]
        cells, stale = layers[:, :-1], stale.reshape(*stale.shape[:2], -1, *fresh.shape[1:3])
        # The oracle's model is the fresh one, so no other may come out better by the luck of measuring.
        stale[Column.ERROR] = np.maximum(stale[Column.ERROR], 0)
        for column, rise in enumerate(stale[:-1]):
            cells[..., column] = np.minimum(cells[..., column] + rise, 0)
        cells[..., Column.ERROR_DEVIATION] = np.sqrt(cells[..., Column.ERROR_DEVIATION] ** 2 + stale[-1] ** 2)
        return layers.ravel()

    def _rescaled(self, rises: np.ndarray, rows: Any, columns: Any, way: int) -> np.ndarray:
        """Turn rises of log10(value) at these nodes into those of log10(value + pedestal); −1 goes back."""
        if not self.pedestal:
            return rises
        fresh = 10 ** np.moveaxis(self.fresh.astype(np.float32), -1, 0)[: len(rises), :, rows][..., columns]
        share = (fresh / (fresh + self.pedestal))[:, :, None, None, None] ** way
        return np.log10(np.maximum(1 + share * (10**rises - 1), 0.5))

    def describe_to(self, constants: np.ndarray) -> None:
        """Tell the kernels where the nodes lie."""
        axes = (self.noise, self.memory)
        constants["origin"] = [axis.origin for axis in axes]
        constants["density"] = [1 / axis.spacing for axis in axes]
        constants["last_node"] = [axis.nodes - 1 for axis in axes]
        sizes = [
            INTERPOLATED,
            self.memory.nodes + 1,
            self.noise.nodes + 1,
            len(self.memory.gaps),
            len(self.noise.gaps),
        ]
        strides = np.array([len(self.cells) // len(self.fresh), *np.cumprod(sizes)[::-1]])
        strides[2:4] *= [len(axis.gaps) > 1 for axis in axes]
        constants["strides"] = strides
        constants["fresh_start"] = strides[1] + strides[2:4] @ [len(axis.gaps) // 2 for axis in axes]
        for i, axis in enumerate(axes):
            reach, last = axis.gaps[-1] or 1.0, len(axis.gaps) - 1
            positions = np.interp(np.linspace(-reach, reach, 2 * GAP_BINS + 1), axis.gaps, range(last + 1))
            constants["gap_density"][0, i] = GAP_BINS / reach
            constants["gap_positions"][0, i] = np.minimum(positions, max(last - 1e-4, 0))

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Table, (self.identity, self.noise, self.memory, self.fresh, self.stale, self.pedestal)

    def __deepcopy__(self, _: dict) -> "Table":
        return self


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


def _aligned(shape: tuple[int, ...]) -> np.ndarray:
    size = 4 * math.prod(shape)
    buffer = np.empty(size + _CACHE_LINE_BYTES, np.uint8)
    skip = -buffer.ctypes.data % _CACHE_LINE_BYTES
    return buffer[skip : skip + size].view(np.float32).reshape(shape)
