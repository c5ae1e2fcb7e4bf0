"""The measurement at `table` fidelity: interpolation between a table's cells, plus sampling noise."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy import float32, uint64

from cds_gym.control.cycle import SAMPLING, decodes, draw, normal
from cds_gym.control.world import GAP_BINS
from cds_gym.kernels import inline
from cds_gym.lanes import Lanes, loader, unpack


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


@inline
def _blend(low: Lanes, high: Lanes, part: float32) -> Lanes:
    return low + part * (high - low)


@inline
def _bilinear(cells: np.ndarray, at: uint64, steps: Any, parts: Any) -> Lanes:
    """Interpolate all columns at once between the cell at `at` and its neighbours along two `steps`."""
    low = _blend(_load(cells, at), _load(cells, at + steps[1]), parts[1])
    high = _blend(_load(cells, at + steps[0]), _load(cells, at + steps[0] + steps[1]), parts[1])
    return _blend(low, high, parts[0])


@inline
def _quadrilinear(cells: np.ndarray, at: uint64, steps: Any, parts: Any) -> Lanes:
    inner, above = ((steps[2], steps[3]), (parts[2], parts[3])), at + steps[0]
    low = _blend(_bilinear(cells, at, *inner), _bilinear(cells, at + steps[1], *inner), parts[1])
    high = _blend(_bilinear(cells, above, *inner), _bilinear(cells, above + steps[1], *inner), parts[1])
    return _blend(low, high, parts[0])


@inline
def _locate(position: float32, stride: int) -> tuple[uint64, float32]:
    """The offset of the node below `position`, and how far past it that is."""
    node = np.int32(position)
    return uint64(node) * uint64(stride), position - float32(node)


# A table covers all that its problem can reach, so these two cut off nothing but rounding.
@inline
def _present(constants: Any, axis: int, value: float32) -> tuple[uint64, float32]:
    position = (value - constants.origin[axis]) * constants.density[axis]
    return _locate(min(max(position, float32(0)), constants.last_node[axis]), constants.strides[4 + axis])


@inline
def _staleness(constants: Any, axis: int, gap: float32) -> tuple[uint64, float32]:
    nearest: Any = np.int32(gap * constants.gap_density[axis] + float32(GAP_BINS + 0.5))
    position = constants.gap_positions[axis, uint64(min(max(nearest, 0), 2 * GAP_BINS))]
    return _locate(position, constants.strides[2 + axis])


@inline
def fresh_cell(constants: Any, cells: np.ndarray, focus: int, noise: float32, memory: float32) -> Any:
    """The cell of a model that is fully trained on this very channel point."""
    strides = constants.strides
    a, a_part = _present(constants, 0, noise)
    b, b_part = _present(constants, 1, memory)
    start = uint64(focus) * strides[0] + constants.fresh_start + a + b
    return unpack(_bilinear(cells, start, (uint64(strides[4]), uint64(strides[5])), (a_part, b_part)))


@inline
def _four(cells: np.ndarray, at: uint64) -> tuple[float32, float32, float32, float32]:
    return cells[at], cells[at + uint64(1)], cells[at + uint64(2)], cells[at + uint64(3)]


@inline
def look_up(constants: Any, cells: np.ndarray, setting: Any, state: Any) -> None:
    """Measure the cycle that `command` has just set up."""
    strides = constants.strides
    a, a_part = _staleness(constants, 0, state.model_noise - state.noise)
    b, b_part = _staleness(constants, 1, state.model_memory - state.memory)
    c, c_part = _present(constants, 0, state.noise)
    d, d_part = _present(constants, 1, state.memory)
    start = uint64(setting.focus) * strides[0] + uint64(state.history & 1) * strides[1] + a + b + c + d
    steps = (uint64(strides[2]), uint64(strides[3]), uint64(strides[4]), uint64(strides[5]))
    cell = unpack(_quadrilinear(cells, start, steps, (a_part, b_part, c_part, d_part)))
    error, near, far, doubt, spread, spread_of_few, error_deviation, estimate_deviation = cell
    nearest = c + d + uint64(c_part > 0.5) * steps[2] + uint64(d_part > 0.5) * steps[3]
    rest = uint64(setting.focus) * strides[0] + uint64(2) * strides[1] + nearest
    near_slope, far_slope, doubt_slope, spread_slope = _four(cells, rest)
    near_deviation, far_deviation, doubt_deviation, spread_deviation = _four(cells, rest + uint64(4))

    bits = draw(state, SAMPLING)
    block_luck = error_deviation * normal(bits, 0)
    state.error = error + block_luck
    state.doubt = doubt + doubt_slope * block_luck + doubt_deviation * normal(bits, 1)

    # The rest come from labelled frames, and after an outage those are few.
    few = float32(not decodes(setting, state.error))
    luck = block_luck + few * estimate_deviation * normal(bits, 2)
    scale = float32(1) + few * (constants.few_scale - float32(1))
    prediction_luck = scale * normal(bits, 3)
    state.estimate = error + luck
    state.near = near + near_slope * luck + near_deviation * prediction_luck
    state.far = far + far_slope * luck + far_deviation * prediction_luck
    spread += few * (spread_of_few - spread)
    state.spread = spread + spread_slope * luck + spread_deviation * scale * normal(bits, 4)
