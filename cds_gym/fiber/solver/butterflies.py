"""The radix-4 arithmetic of the fused filter, on vectors of sixteen complex samples.

A field is the polynomial Σ xₙ·zⁿ modulo zᴺ − 1. A *node* holds its remainder modulo z^(4q) − t⁴, and
splits into four nodes, the remainders modulo z^q − t, z^q + t, z^q − jt and z^q + jt. All of a node shares
one twiddle t, which stays in registers. The last remainders are the spectrum, in bit-reversed order.

A vector's lanes are four groups of four. Sample 4a + b lies in lane a of group b. Where registers are
narrower than a vector, it is handled in pieces, each named by its first lane.
"""

import numpy as np

from cds_gym._support.kernels import inline
from cds_gym._support.lanes import REGISTER_WIDTH, Lanes, loader, shuffler, store

Vector = tuple[Lanes, Lanes]  # real and imaginary parts
Four = tuple[Vector, Vector, Vector, Vector]
Twiddles = tuple[Vector, Vector, Vector]  # t, t² and t³

WIDTH = 16
FLOATS = 2 * WIDTH  # in a vector
PIECES = tuple(range(0, WIDTH, REGISTER_WIDTH))

load_whole, _load = loader(WIDTH), loader(REGISTER_WIDTH)
_load_4, _load_1 = loader(REGISTER_WIDTH, 4), loader(REGISTER_WIDTH, 1)


def _in_each_group(*order: int) -> Lanes:
    """A shuffle within each group, in which lanes 4 to 7 are the second operand's."""
    lanes = [lane // 4 * REGISTER_WIDTH + lane % 4 for lane in order]
    return shuffler(*(group + lane for group in range(0, REGISTER_WIDTH, 4) for lane in lanes))


def _whole_groups(*order: int) -> Lanes:
    return shuffler(*(4 * group + lane for group in order for lane in range(4)))


_low_singles, _high_singles = _in_each_group(0, 4, 1, 5), _in_each_group(2, 6, 3, 7)
_low_pairs, _high_pairs = _in_each_group(0, 1, 4, 5), _in_each_group(2, 3, 6, 7)
_low_groups, _high_groups = _whole_groups(0, 1, 4, 5), _whole_groups(2, 3, 6, 7)
_even_groups, _odd_groups = _whole_groups(0, 2, 4, 6), _whole_groups(1, 3, 5, 7)


@inline
def get(data: np.ndarray, index: int, piece: int) -> Vector:
    return _load(data, FLOATS * index + piece), _load(data, FLOATS * index + WIDTH + piece)


@inline
def put(data: np.ndarray, index: int, piece: int, vector: Vector) -> None:
    store(data, FLOATS * index + piece, vector[0])
    store(data, FLOATS * index + WIDTH + piece, vector[1])


@inline
def get_four(data: np.ndarray, at: int, stride: int, piece: int) -> Four:
    first, second = get(data, at, piece), get(data, at + stride, piece)
    return first, second, get(data, at + 2 * stride, piece), get(data, at + 3 * stride, piece)


@inline
def put_four(data: np.ndarray, at: int, stride: int, piece: int, four: Four) -> None:
    put(data, at, piece, four[0])
    put(data, at + stride, piece, four[1])
    put(data, at + 2 * stride, piece, four[2])
    put(data, at + 3 * stride, piece, four[3])


@inline
def node_twiddles(table: np.ndarray, node: int) -> Twiddles:
    """The twiddles of one node, in every lane. The table is [nodes / 4, power, part, 4]."""
    at = 24 * (node >> 2) + (node & 3)
    return (
        (_load_1(table, at), _load_1(table, at + 4)),
        (_load_1(table, at + 8), _load_1(table, at + 12)),
        (_load_1(table, at + 16), _load_1(table, at + 20)),
    )


@inline
def child_twiddles(table: np.ndarray, node: int) -> Twiddles:
    """The twiddles of a node's four children, one to a lane in each group."""
    at = 24 * node
    return (
        (_load_4(table, at), _load_4(table, at + 4)),
        (_load_4(table, at + 8), _load_4(table, at + 12)),
        (_load_4(table, at + 16), _load_4(table, at + 20)),
    )


@inline
def grandchild_twiddles(table: np.ndarray, node: int, piece: int) -> Twiddles:
    """The twiddles of a node's sixteen grandchildren, one to a lane, from a table of their own."""
    return get(table, 3 * node, piece), get(table, 3 * node + 1, piece), get(table, 3 * node + 2, piece)


@inline
def times(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


@inline
def _times_conjugate(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0] + a[1] * b[1], a[1] * b[0] - a[0] * b[1]


@inline
def sum_and_difference(a: Vector, b: Vector) -> tuple[Vector, Vector]:
    return (a[0] + b[0], a[1] + b[1]), (a[0] - b[0], a[1] - b[1])


@inline
def split(four: Four, twiddles: Twiddles) -> Four:
    """From a vector of each quarter of a node, a vector of each of its children."""
    even_sum, even = sum_and_difference(four[0], times(four[2], twiddles[1]))
    odd_sum, odd = sum_and_difference(times(four[1], twiddles[0]), times(four[3], twiddles[2]))
    first, second = sum_and_difference(even_sum, odd_sum)
    return first, second, (even[0] - odd[1], even[1] + odd[0]), (even[0] + odd[1], even[1] - odd[0])


@inline
def join(four: Four, twiddles: Twiddles) -> Four:
    """Four times the inverse of `split`."""
    even_sum, odd_sum = sum_and_difference(four[0], four[1])
    even, odd = sum_and_difference(four[2], four[3])
    first, third = sum_and_difference(even_sum, even)
    return (
        first,
        _times_conjugate((odd_sum[0] + odd[1], odd_sum[1] - odd[0]), twiddles[0]),
        _times_conjugate(third, twiddles[1]),
        _times_conjugate((odd_sum[0] - odd[1], odd_sum[1] + odd[0]), twiddles[2]),
    )


@inline
def _lanes_across(a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    e, f, g, h = _low_singles(a, b), _high_singles(a, b), _low_singles(c, d), _high_singles(c, d)
    return _low_pairs(e, g), _high_pairs(e, g), _low_pairs(f, h), _high_pairs(f, h)


@inline
def transpose_lanes(four: Four) -> Four:
    """In each group, swap lane i of vector k with lane k of vector i: nodes of one vector can then split."""
    real = _lanes_across(four[0][0], four[1][0], four[2][0], four[3][0])
    imag = _lanes_across(four[0][1], four[1][1], four[2][1], four[3][1])
    return (real[0], imag[0]), (real[1], imag[1]), (real[2], imag[2]), (real[3], imag[3])


@inline
def transpose_groups(data: np.ndarray, at: int) -> None:
    """Swap group i of vector `at` + k with group k of vector `at` + i: nodes of four samples can split."""
    for part in (FLOATS * at, FLOATS * at + WIDTH):
        a, b = load_whole(data, part), load_whole(data, part + FLOATS)
        c, d = load_whole(data, part + 2 * FLOATS), load_whole(data, part + 3 * FLOATS)
        e, f, g, h = _low_groups(a, b), _high_groups(a, b), _low_groups(c, d), _high_groups(c, d)
        store(data, part, _even_groups(e, g))
        store(data, part + FLOATS, _odd_groups(e, g))
        store(data, part + 2 * FLOATS, _even_groups(f, h))
        store(data, part + 3 * FLOATS, _odd_groups(f, h))
