"""A table of measurements of `symbol` fidelity: its file, and its layout for the compiled loop."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from cds_gym.control.grid import Axis
from cds_gym.control.lookup import Column
from cds_gym.storage import load_arrays, save_arrays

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

    def save(self, path: Path) -> None:
        """Write the table."""
        settings = {"identity": self.identity, "noise": asdict(self.noise), "memory": asdict(self.memory)}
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
            sizes = map(len, (noise.gaps, memory.gaps, noise.anchors, memory.anchors))
            return cls(
                settings["identity"], noise, memory, fresh, arrays["stale"].reshape(levels, 2, *sizes, 5)
            )
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is damaged: {error!r}") from error

    @cached_property
    def cells(self) -> np.ndarray:
        """Every cell [focus, decoded, noise gap, memory gap, noise node, memory node, Column], on one cache line."""
        by_memory = np.einsum(
            "mhbj,fdabijc->fdahimc", _weights(self.memory), self.stale.astype(np.float32), optimize=True
        )
        stale = np.einsum("ngai,fdahimc->fdghnmc", _weights(self.noise), by_memory, optimize=True)
        # The oracle's model is the fresh one, so no other may come out better by the luck of measuring.
        stale[..., Column.ERROR] = np.maximum(stale[..., Column.ERROR], 0)
        cells = np.empty((*stale.shape[:-1], len(Column)), np.float32)
        cells[:] = self.fresh[:, None, None, None].astype(np.float32)
        cells[..., : Column.SPREAD] = np.minimum(cells[..., : Column.SPREAD] + stale[..., :-1], 0)
        cells[..., Column.ERROR_DEVIATION] = np.hypot(cells[..., Column.ERROR_DEVIATION], stale[..., -1])
        # A point on an axis's last node reads the next one, with weight 0.
        cells = np.pad(cells, [(0, 0)] * 2 + [(0, 1)] * 4 + [(0, 0)], mode="edge")
        buffer = np.empty(cells.nbytes + _CACHE_LINE_BYTES, np.uint8)
        skip = -buffer.ctypes.data % _CACHE_LINE_BYTES
        aligned = buffer[skip : skip + cells.nbytes].view(np.float32).reshape(cells.shape)
        aligned[:] = cells
        return aligned

    def describe_to(self, constants: np.ndarray) -> None:
        """Tell the kernels where the nodes lie."""
        axes = (self.noise, self.memory)
        constants["origin"] = [axis.origin for axis in axes]
        constants["density"] = [1 / axis.spacing for axis in axes]
        constants["last_node"] = [axis.nodes - 1 for axis in axes]
        constants["reach"] = [axis.reach for axis in axes]
        constants["strides"] = np.array(self.cells.strides[:6]) // self.cells.itemsize

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Table, (self.identity, self.noise, self.memory, self.fresh, self.stale)

    def __deepcopy__(self, _: dict) -> "Table":
        return self


def _weights(axis: Axis) -> np.ndarray:
    """Weights [node, whole gap, measured gap, anchor]: straight lines between anchors, parabolas between gaps.

    The harm of a stale model starts as the square of the gap, which straight lines would overstate.
    """
    by_gap = np.zeros((2 * axis.reach + 1, len(axis.gaps), len(axis.anchors)))
    for column, anchor in enumerate(axis.anchors):
        known, slots = np.unique(axis.model_nodes(anchor), return_index=True)
        for row in range(len(by_gap)):
            wanted = min(max(anchor + row - axis.reach, -1), axis.nodes)
            nearest = np.argsort(abs(known - wanted), kind="stable")[:3]
            by_gap[row, slots[nearest], column] = np.linalg.inv(np.vander(known[nearest] - wanted))[-1]
    by_node = [np.interp(range(axis.nodes), axis.anchors, unit) for unit in np.eye(len(axis.anchors))]
    return (np.transpose(by_node)[:, None, None] * by_gap).astype(np.float32)
