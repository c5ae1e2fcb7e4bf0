"""Where a table's nodes lie, and which channel points a problem can reach."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cds_gym.control.records import lay_out
from cds_gym.control.setup import Setup
from cds_gym.control.tables.lookup import AXIS, GAP_BINS, MEMORY_GAPS, NOISE_GAPS

MAX_NODES = 2500
_LONG_BLOCK = 10_000  # frames
_ROUNDING = 1e-4  # in log10


@dataclass(frozen=True)
class Axis:
    """Evenly spaced nodes in log10 noise or log10 memory."""

    origin: float
    spacing: float
    nodes: int
    anchors: tuple[int, ...]  # the nodes at which stale and starved models are measured
    measured_gaps: tuple[float, ...]  # from a block's point to its model's, in log10
    gaps: tuple[float, ...]  # those that the loop interpolates between

    def value(self, node: int, gap: float = 0.0) -> float:
        """The noise or memory at a node, or at a gap from it. That stays close to the axis's range."""
        offset = self.spacing * node + gap
        return 10 ** (
            self.origin + min(max(offset, -self.overhang), self.spacing * (self.nodes - 1) + self.overhang)
        )

    @property
    def overhang(self) -> float:
        """How far past its ends an axis is measured, to serve the nodes between the outer anchors."""
        return 0.0 if len(self.anchors) == self.nodes else 0.2

    def as_record(self) -> np.ndarray:
        """The AXIS record by which kernels locate a value and a gap."""
        reach, last_gap = self.gaps[-1] or 1.0, len(self.gaps) - 1
        positions = np.interp(np.linspace(-reach, reach, 2 * GAP_BINS + 1), self.gaps, range(last_gap + 1))
        axis = np.zeros((), AXIS)
        axis["origin"], axis["density"], axis["last_node"] = self.origin, 1 / self.spacing, self.nodes - 1
        axis["gap_density"] = GAP_BINS / reach
        axis["gap_positions"] = np.minimum(positions, max(last_gap - _ROUNDING, 0))  # each has a gap above it
        return axis

    def covers(self, need: "Extent") -> bool:
        """Whether the axis serves `need` without extrapolating."""
        top = self.origin + self.spacing * (self.nodes - 1)
        slack = (need.low - self.origin, top - need.high, self.gaps[-1] - need.leap)
        return min(slack) > -_ROUNDING


@dataclass(frozen=True)
class Extent:
    """The range that a problem reaches on one axis, and the most that one cycle can move along it."""

    low: float
    high: float
    leap: float

    def axis(self, widest_spacing: float, most_anchors: int, measured_gaps: int, gaps: int) -> Axis:
        """The axis with the fewest nodes that covers this extent, with so many gaps to either side.

        The gaps crowd near 0: most models are hardly stale, and the harm starts as the square of the gap.
        """
        intervals = math.ceil((self.high - self.low - _ROUNDING) / widest_spacing)
        spacing = (self.high - self.low) / intervals if intervals else widest_spacing
        anchors = np.unique(np.linspace(0, intervals, most_anchors).round().astype(int))
        shares = (
            np.linspace(-1, 1, 2 * count + 1) if intervals else np.zeros(1) for count in (measured_gaps, gaps)
        )
        measured, fine = (tuple((self.leap * share * abs(share)).tolist()) for share in shares)
        return Axis(self.low, spacing, intervals + 1, tuple(anchors.tolist()), measured, fine)


def extents(setup: Setup) -> tuple[Extent, Extent]:
    """What `setup` can reach in noise and in memory, under any actions and any luck."""
    _, settings, terms = lay_out(setup)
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
    """The axes of a table for `setup`."""
    noise_need, memory_need = extents(setup)
    # Every gap at every anchor takes a block to fit on, so with very long blocks there are fewer of both.
    anchors, memory_gaps = (setup.anchors, 6) if setup.rules.frames < _LONG_BLOCK else ((2, 4), 3)
    noise = noise_need.axis(setup.node_spacing[0], anchors[0], measured_gaps=1, gaps=NOISE_GAPS // 2)
    memory = memory_need.axis(setup.node_spacing[1], anchors[1], memory_gaps, gaps=MEMORY_GAPS // 2)
    if not setup.smooth:
        reach = round(memory_need.leap / memory.spacing)
        whole_gaps = tuple(memory.spacing * gap for gap in range(-reach, reach + 1))
        memory = replace(
            memory, anchors=tuple(range(memory.nodes)), measured_gaps=whole_gaps, gaps=whole_gaps
        )
    if noise.nodes * memory.nodes > MAX_NODES:
        raise ValueError(
            f"a table for these settings needs {noise.nodes} × {memory.nodes} nodes, and the limit is "
            f"{MAX_NODES:,}: narrow the scenario's ranges, or use fidelity='symbol'"
        )
    return noise, memory
