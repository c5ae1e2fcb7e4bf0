"""Where a table's nodes lie, and which channel points a problem can reach."""

import math
from dataclasses import dataclass

import numpy as np

from cds_gym.control.setup import Setup
from cds_gym.control.world import build_world

MAX_NODES = 2500
_ROUNDING = 1e-4  # in log10


@dataclass(frozen=True)
class Axis:
    """Evenly spaced nodes in log10 noise or log10 memory."""

    origin: float
    spacing: float
    nodes: int
    gaps: tuple[int, ...]  # the measured distances, in nodes, from a block's point to its model's
    anchors: tuple[int, ...]  # the nodes at which stale and starved models are measured

    @property
    def values(self) -> np.ndarray:
        """The noise or memory at each node."""
        return 10 ** (self.origin + self.spacing * np.arange(self.nodes))

    @property
    def reach(self) -> int:
        """The furthest that a model's point may lie from the block's, in nodes."""
        return max(self.gaps)

    def model_nodes(self, node: int) -> np.ndarray:
        """The node of the model for each of `gaps`. None lies off the axis."""
        return np.clip(node + np.array(self.gaps), 0, self.nodes - 1)

    def covers(self, need: "Extent") -> bool:
        """Whether the axis serves `need` without extrapolating."""
        top = self.origin + self.spacing * (self.nodes - 1)
        slack = (need.low - self.origin, top - need.high, self.reach * self.spacing - need.leap)
        return min(slack) > -_ROUNDING


@dataclass(frozen=True)
class Extent:
    """The range that a problem reaches on one axis, and the most that one cycle can move along it."""

    low: float
    high: float
    leap: float

    def axis(self, widest_gap: float, inner_gaps: tuple[int, ...], most_anchors: int) -> Axis:
        """The axis with the fewest nodes that covers this extent."""
        intervals = math.ceil((self.high - self.low - _ROUNDING) / widest_gap)
        spacing = (self.high - self.low) / intervals if intervals else widest_gap
        reach = min(math.ceil((self.leap - _ROUNDING / 2) / spacing), intervals)
        gaps = {sign * gap for gap in (0, *inner_gaps, reach) if gap <= reach for sign in (-1, 1)}
        anchors = np.unique(np.linspace(0, intervals, most_anchors).round().astype(int))
        return Axis(self.low, spacing, intervals + 1, tuple(sorted(gaps)), tuple(anchors.tolist()))


def extents(setup: Setup) -> tuple[Extent, Extent]:
    """What `setup` can reach in noise and in memory, under any actions and any luck."""
    _, settings, terms = build_world(setup)
    settings_terms = terms[:, settings["rate_index"]]
    added = settings_terms[..., 0] * settings["inverse_power"]
    distortion = settings_terms[..., 1] * settings["squared_power"]
    noise = np.log10([added * 10 ** (db / 10) + distortion for db in setup.scenario.noise_db])
    memory = np.log10(setup.scenario.memory)[:, None] + settings["log_memory"]

    def extent(low: np.ndarray, high: np.ndarray) -> Extent:
        # Commands can be undone, so the largest rise is also the largest fall.
        leap = (high[settings["after"]] - low[:, None]).max()
        return Extent(float(low.min()), float(high.max()), float(leap))

    return extent(noise[0].min(axis=0), noise[1].max(axis=0)), extent(*memory)


def plan_axes(setup: Setup) -> tuple[Axis, Axis]:
    """The axes of a table for `setup`. A stale memory harms more than a stale noise, so it is measured more."""
    noise_need, memory_need = extents(setup)
    noise = noise_need.axis(setup.node_spacing[0], (), 4)
    memory = memory_need.axis(setup.node_spacing[1], (1, 2, 4), 8)
    if noise.nodes * memory.nodes > MAX_NODES:
        raise ValueError(
            f"a table for these settings needs {noise.nodes} × {memory.nodes} nodes, and the limit is "
            f"{MAX_NODES:,}: narrow the scenario's ranges, or use fidelity='symbol'"
        )
    return noise, memory
