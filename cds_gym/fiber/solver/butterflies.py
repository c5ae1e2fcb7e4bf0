"""The radix-4 arithmetic of the fused filter, on vectors of eight complex samples.

A field is the polynomial Σ xₙ·zⁿ modulo zᴺ − 1. A *node* holds its remainder modulo z^(4q) − t⁴, and
splits into four nodes, the remainders modulo z^q − t, z^q + t, z^q − jt and z^q + jt. All of a node shares
one twiddle t, which stays in registers. The last remainders are the spectrum, in bit-reversed order.
"""

import numpy as np

from cds_gym._support.kernels import inline
from cds_gym._support.lanes import Lanes, loader, shuffler, store

Vector = tuple[Lanes, Lanes]  # real and imaginary parts; together one cache line
Four = tuple[Vector, Vector, Vector, Vector]
Twiddles = tuple[Vector, Vector, Vector]  # t, t² and t³

WIDTH = 8
FLOATS = 2 * WIDTH  # in a vector
TABLE_ROW = 24  # floats for the twiddles of four nodes, and for the filter of one vector

_load_8, _load_4, _load_1 = loader(WIDTH), loader(WIDTH, 4), loader(WIDTH, 1)
_low_singles, _high_singles = shuffler(0, 8, 1, 9, 4, 12, 5, 13), shuffler(2, 10, 3, 11, 6, 14, 7, 15)
_low_pairs, _high_pairs = shuffler(0, 1, 8, 9, 4, 5, 12, 13), shuffler(2, 3, 10, 11, 6, 7, 14, 15)
_swap_halves = shuffler(4, 5, 6, 7, 0, 1, 2, 3)


@inline
def get(data: np.ndarray, index: int) -> Vector:
    return _load_8(data, FLOATS * index), _load_8(data, FLOATS * index + WIDTH)


@inline
def put(data: np.ndarray, index: int, vector: Vector) -> None:
    store(data, FLOATS * index, vector[0])
    store(data, FLOATS * index + WIDTH, vector[1])


@inline
def get_four(data: np.ndarray, at: int, stride: int) -> Four:
    return get(data, at), get(data, at + stride), get(data, at + 2 * stride), get(data, at + 3 * stride)


@inline
def put_four(data: np.ndarray, at: int, stride: int, four: Four) -> None:
    put(data, at, four[0])
    put(data, at + stride, four[1])
    put(data, at + 2 * stride, four[2])
    put(data, at + 3 * stride, four[3])


@inline
def node_twiddles(table: np.ndarray, node: int) -> Twiddles:
    """The twiddles of one node, in every lane."""
    at = TABLE_ROW * (node >> 2) + (node & 3)
    return (
        (_load_1(table, at), _load_1(table, at + 4)),
        (_load_1(table, at + 8), _load_1(table, at + 12)),
        (_load_1(table, at + 16), _load_1(table, at + 20)),
    )


@inline
def child_twiddles(table: np.ndarray, node: int) -> Twiddles:
    """The twiddles of a node's four children, one to a lane in each half."""
    at = TABLE_ROW * node
    return (
        (_load_4(table, at), _load_4(table, at + 4)),
        (_load_4(table, at + 8), _load_4(table, at + 12)),
        (_load_4(table, at + 16), _load_4(table, at + 20)),
    )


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
def _transpose_part(a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    e, f, g, h = _low_singles(a, b), _high_singles(a, b), _low_singles(c, d), _high_singles(c, d)
    return _low_pairs(e, g), _high_pairs(e, g), _low_pairs(f, h), _high_pairs(f, h)


@inline
def transpose(four: Four) -> Four:
    """Transpose each half as a 4 × 4 matrix, so that nodes of one vector can be split across vectors."""
    real = _transpose_part(four[0][0], four[1][0], four[2][0], four[3][0])
    imag = _transpose_part(four[0][1], four[1][1], four[2][1], four[3][1])
    return (real[0], imag[0]), (real[1], imag[1]), (real[2], imag[2]), (real[3], imag[3])


@inline
def filter_pairs(vector: Vector, table: np.ndarray, index: int) -> Vector:
    """Filter four nodes of two samples, one in each half: a 2 × 2 product is cheaper than one more split."""
    at = TABLE_ROW * index
    direct = times(vector, (_load_4(table, at), _load_4(table, at + 4)))
    real, imag = _swap_halves(vector[0], vector[0]), _swap_halves(vector[1], vector[1])
    cross_real, cross_imag = _load_8(table, at + 8), _load_8(table, at + 16)
    return direct[0] + real * cross_real - imag * cross_imag, direct[
        1
    ] + real * cross_imag + imag * cross_real
