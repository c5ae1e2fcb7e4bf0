"""The compiled split step: the Kerr rotation, then a filter that never puts the spectrum in order.

The transform works in place and depth first, so all but its first passes stay in the first-level cache.
"""

import numpy as np

from cds_gym._support import lanes
from cds_gym._support.kernels import inline, kernel
from cds_gym.fiber.solver import butterflies as bf

_CACHED_VECTORS = 256  # 16 KB


@kernel
def pack(fields: np.ndarray, data: np.ndarray) -> None:
    """Copy complex fields into the filter's layout."""
    for row in range(len(fields)):
        for sample in range(fields.shape[1]):
            value, at = fields[row, sample], _place(sample)
            data[row, at], data[row, at + np.uint64(bf.WIDTH)] = value.real, value.imag


@kernel
def unpack(data: np.ndarray, fields: np.ndarray) -> None:
    """The inverse of `pack`."""
    for row in range(len(fields)):
        for sample in range(fields.shape[1]):
            at = _place(sample)
            fields[row, sample] = complex(data[row, at], data[row, at + np.uint64(bf.WIDTH)])


@inline
def _place(sample: int) -> np.uint64:
    """Where a sample's real part lies: a vector's lanes hold samples 0, 2, 4, 6, 1, 3, 5 and 7."""
    return np.uint64((sample >> 3) * bf.FLOATS + (sample & 1) * 4 + (sample >> 1 & 3))


@kernel
def split_steps(
    fields: np.ndarray, inside: np.ndarray, phases: np.ndarray, twiddles: np.ndarray, response: np.ndarray
) -> None:
    """For each of `phases`, rotate every sample x by phase·|x|² and then filter, in place.

    `inside` has a 1 or 0 for each float of the vectors in use. The rest of a row is padding.
    """
    used = len(inside) // bf.FLOATS
    for row in range(len(fields)):
        data = fields[row]
        for phase in phases:
            for index in range(len(inside) - bf.FLOATS, len(inside)):
                data[index] *= inside[index]
            data[len(inside) :] = 0
            if phase != 0:
                _rotate(data, used, phase)
            _filter(data, twiddles, response)


@inline
def _rotate(data: np.ndarray, vectors: int, phase: float) -> None:
    for index in range(vectors):
        real, imag = bf.get(data, index)
        angle = (real * real + imag * imag) * phase
        square = angle * angle
        if lanes.all_below(square, 0.16):  # up to 0.4 rad the series are as exact as float32
            cos = 1 + square * (-1 / 2 + square * (1 / 24 - square * (1 / 720)))
            sin = angle + angle * square * (-1 / 6 + square * (1 / 120))
        else:
            cos, sin = lanes.cos(angle), lanes.sin(angle)
        bf.put(data, index, bf.times((real, imag), (cos, sin)))


@inline
def _filter(data: np.ndarray, twiddles: np.ndarray, response: np.ndarray) -> None:
    vectors = len(data) // bf.FLOATS
    top = 4
    while 4 * top <= vectors:
        top *= 4
    chunk = min(top, _CACHED_VECTORS)
    if top < vectors:
        _halve(data, top)
    for start in range(0, vectors, chunk):
        size = top
        while size > 4:
            if start & (size - 1) == 0:
                _split_nodes(data, twiddles, start // size, max(1, chunk // size), size // 4)
            size //= 4
        _filter_smallest_nodes(data, twiddles, response, start // 4, (start + chunk) // 4)
        while size < top:
            size *= 4
            if (start + chunk) & (size - 1) == 0:
                _join_nodes(data, twiddles, start // size, max(1, chunk // size), size // 4)
    if top < vectors:
        _halve(data, top)


@inline
def _halve(data: np.ndarray, half: int) -> None:
    """The radix-2 split of a length that is not a power of four; also twice its own inverse."""
    for index in range(half):
        low, high = bf.sum_and_difference(bf.get(data, index), bf.get(data, index + half))
        bf.put(data, index, low)
        bf.put(data, index + half, high)


@inline
def _split_nodes(data: np.ndarray, twiddles: np.ndarray, first: int, count: int, quarter: int) -> None:
    for node in range(first, first + count):
        own = bf.node_twiddles(twiddles, node)
        for at in range(4 * quarter * node, 4 * quarter * node + quarter):
            bf.put_four(data, at, quarter, bf.split(bf.get_four(data, at, quarter), own))


@inline
def _join_nodes(data: np.ndarray, twiddles: np.ndarray, first: int, count: int, quarter: int) -> None:
    for node in range(first, first + count):
        own = bf.node_twiddles(twiddles, node)
        for at in range(4 * quarter * node, 4 * quarter * node + quarter):
            bf.put_four(data, at, quarter, bf.join(bf.get_four(data, at, quarter), own))


@inline
def _filter_smallest_nodes(
    data: np.ndarray, twiddles: np.ndarray, response: np.ndarray, first: int, last: int
) -> None:
    """Filter nodes of four vectors. Three short loops overlap in the processor better than one long one."""
    one = np.intp(1)  # not a literal, for which numba would compile the helpers again
    for node in range(first, last):
        four = bf.split(bf.get_four(data, 4 * node, one), bf.node_twiddles(twiddles, node))
        bf.put_four(data, 4 * node, one, bf.transpose(four))
    for node in range(first, last):
        four = bf.split(bf.get_four(data, 4 * node, one), bf.child_twiddles(twiddles, node))
        four = (
            bf.filter_pairs(four[0], response, 4 * node),
            bf.filter_pairs(four[1], response, 4 * node + 1),
            bf.filter_pairs(four[2], response, 4 * node + 2),
            bf.filter_pairs(four[3], response, 4 * node + 3),
        )
        bf.put_four(data, 4 * node, one, bf.join(four, bf.child_twiddles(twiddles, node)))
    for node in range(first, last):
        four = bf.transpose(bf.get_four(data, 4 * node, one))
        bf.put_four(data, 4 * node, one, bf.join(four, bf.node_twiddles(twiddles, node)))
