"""The compiled split step: the Kerr rotation, then a filter that never puts the spectrum in order.

A polarisation lies as a matrix of vectors. The transform's first splits and last joins combine its rows, so
each column can go through the last joins, the rotation and the next step's first splits by itself. Each row
is then one node, which is filtered by itself, depth first. So a step is two passes through memory, and any
number of threads can share each.
"""

from typing import NamedTuple

import numpy as np

from cds_gym._support import lanes
from cds_gym._support.kernels import inline, lean_kernel
from cds_gym.fiber.solver import butterflies as bf

_CACHED_VECTORS = 64  # of a row, that are filtered to the end before the next
_COLUMN_BLOCK = 16
_PATIENCE = 500_000  # looks at another thread's progress, before this one gives up its core for a moment
TAKEN, DONE = 0, 16  # places of the two counts of tasks, on cache lines of their own


class VectorLayout(NamedTuple):
    """Where the vectors of one polarisation lie."""

    rows: int  # a power of two
    columns: int  # a power of four
    pitch: int  # from row to row; more than `columns`, or a column would fall into one set of the cache
    used: int  # vectors that hold samples; the rest pad the transform with zeros


class Filter(NamedTuple):
    """The tables of one filter, as `filter_tables` makes them."""

    twiddles: np.ndarray
    last_twiddles: np.ndarray
    response: np.ndarray


@lean_kernel
def split_steps(
    fields: np.ndarray,
    layout: VectorLayout,
    inside: np.ndarray,
    phases: np.ndarray,
    tables: Filter,
    progress: np.ndarray,
) -> bool:
    """For each of `phases`, rotate `fields` [count, polarisations, floats] by phase·power, then filter them.

    `inside` is the last used vector, with 1 for a sample and 0 for padding. Threads that call this with the
    same `progress`, zeros at first, share the work: each takes the next task once the pass before it is done.
    Returns whether all is done. If not, another thread is slow, and the call should be made again.
    """
    passes = 2 * len(phases) + 1
    width, waited = layout.columns // layout.rows, 0
    while waited < _PATIENCE:
        done, task = lanes.atomic_load(progress, DONE), lanes.atomic_load(progress, TAKEN)
        if done == len(fields) * passes * layout.rows:
            return True
        number, part = divmod(task, layout.rows)
        if done < number * layout.rows or number == len(fields) * passes:
            waited += 1
        elif lanes.compare_and_swap(progress, TAKEN, task, task + 1):
            field, (step, by_rows) = fields[number // passes], divmod(number % passes, 2)
            if by_rows:
                _filter_row(field, layout, tables, part)
            else:
                for first in range(part * width, (part + 1) * width, _COLUMN_BLOCK):
                    block = first, first + min(width, _COLUMN_BLOCK)
                    if step > 0:
                        _join_rows(field, layout, tables.twiddles, block)
                    if step < len(phases):
                        _rotate(field, layout, inside, phases[step], block)
                        _split_rows(field, layout, tables.twiddles, block)
            lanes.atomic_add(progress, DONE, 1)
            waited = 0
    return False


@inline
def _rotate(
    field: np.ndarray, layout: VectorLayout, inside: np.ndarray, phase: float, block: tuple[int, int]
) -> None:
    """Clear the padding, and turn all polarisations by their joint power."""
    x, y = field[0], field[-1]
    weight = phase * np.float32(len(field) / 2)  # a single polarisation is both x and y, and counts once
    for row in range(layout.rows):
        for column in range(*block):
            at, beyond = row * layout.pitch + column, row * layout.columns + column + 1 - layout.used
            for piece in bf.PIECES:
                a, b = bf.get(x, at, piece), bf.get(y, at, piece)
                if beyond >= 0:
                    keep = bf.get(inside, np.intp(0), piece)[0] * np.float32(beyond == 0)
                    a, b = (a[0] * keep, a[1] * keep), (b[0] * keep, b[1] * keep)
                turn = _phasor((a[0] * a[0] + a[1] * a[1] + (b[0] * b[0] + b[1] * b[1])) * weight)
                bf.put(x, at, piece, bf.times(a, turn))
                if len(field) == 2:
                    bf.put(y, at, piece, bf.times(b, turn))


@inline
def _phasor(angle: lanes.Lanes) -> bf.Vector:
    square = angle * angle
    if lanes.all_below(square, 0.16):  # up to 0.4 rad the series are as exact as float32
        cos = 1 + square * (-1 / 2 + square * (1 / 24 - square * (1 / 720)))
        return cos, angle + angle * square * (-1 / 6 + square * (1 / 120))
    return lanes.cos(angle), lanes.sin(angle)


@inline
def _largest_node(rows: int) -> int:
    """In rows: all of them, or half if their number is not a power of four."""
    return rows if rows & 0x55555555 else rows // 2


@inline
def _halve(data: np.ndarray, layout: VectorLayout, block: tuple[int, int]) -> None:
    """The radix-2 split of a length that is not a power of four; also twice its own inverse."""
    half = layout.rows // 2 * layout.pitch
    for row in range(layout.rows // 2):
        for at in range(row * layout.pitch + block[0], row * layout.pitch + block[1]):
            for piece in bf.PIECES:
                low, high = bf.sum_and_difference(bf.get(data, at, piece), bf.get(data, at + half, piece))
                bf.put(data, at, piece, low)
                bf.put(data, at + half, piece, high)


@inline
def _split_rows(
    field: np.ndarray, layout: VectorLayout, twiddles: np.ndarray, block: tuple[int, int]
) -> None:
    for polarization in range(len(field)):
        data, size = field[polarization], _largest_node(layout.rows)
        if size < layout.rows:
            _halve(data, layout, block)
        while size > 1:
            quarter = size // 4
            for node in range(layout.rows // size):
                for row in range(node * size, node * size + quarter):
                    at = row * layout.pitch
                    _split(data, twiddles, node, at + block[0], at + block[1], quarter * layout.pitch)
            size = quarter


@inline
def _join_rows(field: np.ndarray, layout: VectorLayout, twiddles: np.ndarray, block: tuple[int, int]) -> None:
    for polarization in range(len(field)):
        data, size = field[polarization], 1
        while size < _largest_node(layout.rows):
            quarter, size = size, 4 * size
            for node in range(layout.rows // size):
                for row in range(node * size, node * size + quarter):
                    at = row * layout.pitch
                    _join(data, twiddles, node, at + block[0], at + block[1], quarter * layout.pitch)
        if size < layout.rows:
            _halve(data, layout, block)


@inline
def _filter_row(field: np.ndarray, layout: VectorLayout, tables: Filter, row: int) -> None:
    """Vector v of the whole transform lies in node v // size, among the nodes of `size` vectors."""
    chunk, shift = min(layout.columns, _CACHED_VECTORS), row * (layout.pitch - layout.columns)
    for start in range(row * layout.columns, (row + 1) * layout.columns, chunk):
        for polarization in range(len(field)):
            data, size = field[polarization][bf.FLOATS * shift :], layout.columns
            while size > 4:
                quarter = size // 4
                if start & (size - 1) == 0:
                    for node in range(start // size, (start + chunk - 1) // size + 1):
                        _split(data, tables.twiddles, node, node * size, node * size + quarter, quarter)
                size = quarter
            _filter_smallest_nodes(data, tables, start // 4, (start + chunk) // 4)
            while size < layout.columns:
                quarter, size = size, 4 * size
                if (start + chunk) & (size - 1) == 0:
                    for node in range(start // size, (start + chunk - 1) // size + 1):
                        _join(data, tables.twiddles, node, node * size, node * size + quarter, quarter)


@inline
def _split(data: np.ndarray, twiddles: np.ndarray, node: int, first: int, last: int, stride: int) -> None:
    own = bf.node_twiddles(twiddles, node)
    for at in range(first, last):
        for piece in bf.PIECES:
            bf.put_four(data, at, stride, piece, bf.split(bf.get_four(data, at, stride, piece), own))


@inline
def _join(data: np.ndarray, twiddles: np.ndarray, node: int, first: int, last: int, stride: int) -> None:
    own = bf.node_twiddles(twiddles, node)
    for at in range(first, last):
        for piece in bf.PIECES:
            bf.put_four(data, at, stride, piece, bf.join(bf.get_four(data, at, stride, piece), own))


@inline
def _filter_smallest_nodes(data: np.ndarray, tables: Filter, first: int, last: int) -> None:
    """Filter nodes of four vectors. Short loops overlap in the processor better than one long one."""
    one = np.intp(1)  # not a literal, for which numba would compile the helpers again
    for node in range(first, last):
        for piece in bf.PIECES:
            four = bf.split(bf.get_four(data, 4 * node, one, piece), bf.node_twiddles(tables.twiddles, node))
            bf.put_four(data, 4 * node, one, piece, bf.transpose_lanes(four))
    for node in range(first, last):
        for piece in bf.PIECES:
            four = bf.split(bf.get_four(data, 4 * node, one, piece), bf.child_twiddles(tables.twiddles, node))
            bf.put_four(data, 4 * node, one, piece, four)
    for node in range(first, last):
        bf.transpose_groups(data, 4 * node)
    for node in range(first, last):
        for piece in bf.PIECES:
            own = bf.grandchild_twiddles(tables.last_twiddles, node, piece)
            bins = bf.split(bf.get_four(data, 4 * node, one, piece), own)
            gains = bf.get_four(tables.response, 4 * node, one, piece)
            bins = (
                bf.times(bins[0], gains[0]),
                bf.times(bins[1], gains[1]),
                bf.times(bins[2], gains[2]),
                bf.times(bins[3], gains[3]),
            )
            bf.put_four(data, 4 * node, one, piece, bf.join(bins, own))
    for node in range(first, last):
        bf.transpose_groups(data, 4 * node)
    for node in range(first, last):
        for piece in bf.PIECES:
            four = bf.join(bf.get_four(data, 4 * node, one, piece), bf.child_twiddles(tables.twiddles, node))
            bf.put_four(data, 4 * node, one, piece, four)
    for node in range(first, last):
        for piece in bf.PIECES:
            four = bf.transpose_lanes(bf.get_four(data, 4 * node, one, piece))
            bf.put_four(data, 4 * node, one, piece, bf.join(four, bf.node_twiddles(tables.twiddles, node)))
