"""The measurement at `table` fidelity: interpolation between a table's cells, plus sampling noise."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy import float32, uint64

from cds_gym._support.kernels import exact
from cds_gym._support.lanes import Lanes, loader, unpack
from cds_gym._support.pages import row_reader, scratch_maker
from cds_gym.control.cycle import SAMPLING, decodes, draw, normal, state_row
from cds_gym.control.records import GAP_BINS, record


class Column(IntEnum):
    """What a table's cell holds. Means and deviations are of log10 values, over whole blocks."""

    ERROR = 0
    NEAR = 1
    FAR = 2
    DOUBT = 3
    SPREAD = 4
    SPREAD_OF_FEW = 5  # on the training frames alone, where the largest of the deviations reads higher
    ERROR_DEVIATION = 6  # from block to block, and from model to model
    ESTIMATE_DEVIATION = 7  # of the training frames' error rate about the block's
    NEAR_SLOPE = 8  # each slope: how much of the error estimate's noise a measurement shares
    FAR_SLOPE = 9
    DOUBT_SLOPE = 10
    SPREAD_SLOPE = 11
    NEAR_DEVIATION = 12  # each of these: the noise that is the measurement's own
    FAR_DEVIATION = 13
    DOUBT_DEVIATION = 14
    SPREAD_DEVIATION = 15


INTERPOLATED = 8  # the first so many columns; the rest change slowly, and are read at the nearest node
_load = loader(INTERPOLATED)

# Where a state lies in the table, what the table holds there, and the cycle's standard normal numbers.
_PROBE = record(
    corner="u4",  # of the cells around it
    rest="u4",  # the columns that are not interpolated
    **dict.fromkeys(("noise_gap_part", "memory_gap_part", "noise_part", "memory_part"), "f4"),
    **{column.name.lower(): "f4" for column in Column},
    **dict.fromkeys(("block_draw", "doubt_draw", "estimate_draw", "prediction_draw", "spread_draw"), "f4"),
)
_probe_row, _probe_page = row_reader(_PROBE), scratch_maker(len(_PROBE.names or ()))


@exact
def _blend(low: Lanes, high: Lanes, part: float32) -> Lanes:
    return low + part * (high - low)


@exact
def _bilinear(cells: np.ndarray, at: uint64, steps: Any, parts: Any) -> Lanes:
    """Interpolate all columns at once between the cell at `at` and its neighbours along two `steps`."""
    low = _blend(_load(cells, at), _load(cells, at + steps[1]), parts[1])
    high = _blend(_load(cells, at + steps[0]), _load(cells, at + steps[0] + steps[1]), parts[1])
    return _blend(low, high, parts[0])


@exact
def _quadrilinear(cells: np.ndarray, at: uint64, steps: Any, parts: Any) -> Lanes:
    inner, above = ((steps[2], steps[3]), (parts[2], parts[3])), at + steps[0]
    low = _blend(_bilinear(cells, at, *inner), _bilinear(cells, at + steps[1], *inner), parts[1])
    high = _blend(_bilinear(cells, above, *inner), _bilinear(cells, above + steps[1], *inner), parts[1])
    return _blend(low, high, parts[0])


@exact
def _locate(position: float32, stride: int) -> tuple[uint64, float32]:
    """The offset of the node below `position`, and how far past it that is."""
    node = np.int32(position)
    return uint64(node) * uint64(stride), position - float32(node)


# A table covers all that its problem can reach, so these two cut off nothing but rounding.
@exact
def _present(constants: Any, axis: int, value: float32) -> tuple[uint64, float32]:
    position = (value - constants.origin[axis]) * constants.density[axis]
    return _locate(min(max(position, float32(0)), constants.last_node[axis]), constants.strides[4 + axis])


@exact
def _staleness(constants: Any, axis: int, gap: float32) -> tuple[uint64, float32]:
    nearest: Any = np.int32(gap * constants.gap_density[axis] + float32(GAP_BINS + 0.5))
    position = constants.gap_positions[axis, uint64(min(max(nearest, 0), 2 * GAP_BINS))]
    return _locate(position, constants.strides[2 + axis])


@exact
def fresh_cell(constants: Any, cells: np.ndarray, focus: int, noise: float32, memory: float32) -> Any:
    """The cell of a model that is fully trained on this very channel point."""
    strides = constants.strides
    a, a_part = _present(constants, 0, noise)
    b, b_part = _present(constants, 1, memory)
    start = uint64(focus) * strides[0] + constants.fresh_start + a + b
    return unpack(_bilinear(cells, start, (uint64(strides[4]), uint64(strides[5])), (a_part, b_part)))


@exact
def _four(cells: np.ndarray, at: uint64) -> tuple[float32, float32, float32, float32]:
    return cells[at], cells[at + uint64(1)], cells[at + uint64(2)], cells[at + uint64(3)]


@exact
def look_up(constants: Any, cells: np.ndarray, page: np.ndarray, count: int) -> None:
    """Measure the cycles that `command` has just set up in a page's first `count` states.

    The first and last loops vectorise over states. The middle one has the scattered reads.
    """
    probes = _probe_page()
    for i in range(count):
        _aim(constants, state_row(page, i), _probe_row(probes, i))
    for i in range(count):
        _read(constants, cells, state_row(page, i), _probe_row(probes, i))
    for i in range(count):
        _sample(constants, state_row(page, i), _probe_row(probes, i))


@exact
def _aim(constants: Any, state: Any, probe: Any) -> None:
    strides = constants.strides
    a, probe.noise_gap_part = _staleness(constants, 0, state.model_noise - state.noise)
    b, probe.memory_gap_part = _staleness(constants, 1, state.model_memory - state.memory)
    c, probe.noise_part = _present(constants, 0, state.noise)
    d, probe.memory_part = _present(constants, 1, state.memory)
    node = uint64(state.focus) * strides[0] + c + d
    probe.corner = node + uint64(state.history & 1) * strides[1] + a + b
    to_nearest = uint64(probe.noise_part > 0.5) * strides[4] + uint64(probe.memory_part > 0.5) * strides[5]
    probe.rest = node + uint64(2) * strides[1] + to_nearest


@exact
def _read(constants: Any, cells: np.ndarray, state: Any, probe: Any) -> None:
    strides = constants.strides
    steps = (uint64(strides[2]), uint64(strides[3]), uint64(strides[4]), uint64(strides[5]))
    parts = (probe.noise_gap_part, probe.memory_gap_part, probe.noise_part, probe.memory_part)
    (
        probe.error, probe.near, probe.far, probe.doubt, probe.spread,
        probe.spread_of_few, probe.error_deviation, probe.estimate_deviation,
    ) = unpack(_quadrilinear(cells, uint64(probe.corner), steps, parts))  # fmt: skip
    rest = uint64(probe.rest)
    probe.near_slope, probe.far_slope, probe.doubt_slope, probe.spread_slope = _four(cells, rest)
    deviations = _four(cells, rest + uint64(4))
    probe.near_deviation, probe.far_deviation, probe.doubt_deviation, probe.spread_deviation = deviations
    bits = draw(state, SAMPLING)
    probe.block_draw, probe.doubt_draw = normal(bits, 0), normal(bits, 1)
    probe.estimate_draw, probe.prediction_draw = normal(bits, 2), normal(bits, 3)
    probe.spread_draw = normal(bits, 4)


@exact
def _sample(constants: Any, state: Any, probe: Any) -> None:
    block_luck = probe.error_deviation * probe.block_draw
    state.error = probe.error + block_luck
    state.doubt = probe.doubt + probe.doubt_slope * block_luck + probe.doubt_deviation * probe.doubt_draw

    # The rest come from labelled frames, and after an outage those are few.
    few = float32(not decodes(state))
    luck = block_luck + few * probe.estimate_deviation * probe.estimate_draw
    scale = float32(1) + few * (constants.few_scale - float32(1))
    prediction_luck = scale * probe.prediction_draw
    state.estimate = probe.error + luck
    state.near = probe.near + probe.near_slope * luck + probe.near_deviation * prediction_luck
    state.far = probe.far + probe.far_slope * luck + probe.far_deviation * prediction_luck
    spread = probe.spread + few * (probe.spread_of_few - probe.spread)
    state.spread = spread + probe.spread_slope * luck + probe.spread_deviation * scale * probe.spread_draw
