"""Directed cliques and the cavities between them: the homology of a graph's directed flag complex."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations

from cds_gym._support.checks import whole

MAX_CLIQUES = 100_000  # of one dimension; reducing a boundary matrix takes up to MAX_CLIQUES² / 16 bytes
Clique = tuple[int, ...]


def directed_cliques(
    nodes: int, edges: Iterable[Iterable[int]], max_dimension: int | None = None
) -> list[list[Clique]]:
    """The cliques of each dimension from 0: ordered nodes, with an edge from each to every later one.

    `edges` are (source, target) pairs of nodes numbered from 0. Loops and repeats are ignored.
    """
    whole("nodes", nodes, 0, MAX_CLIQUES)
    top = nodes if max_dimension is None else whole("max_dimension", max_dimension, 0, MAX_CLIQUES)
    after: dict[int, set[int]] = defaultdict(set)
    for edge in edges:
        source, target = (whole("an edge's node", node, 0, nodes - 1) for node in edge)
        if source != target:
            after[source].add(target)

    levels: list[list[Clique]] = []
    sinks: dict[Clique, set[int]] = {(node,): after[node] for node in range(nodes)}
    while sinks:
        levels.append(list(sinks))
        if len(levels) > top:
            break
        if sum(map(len, sinks.values())) > MAX_CLIQUES:
            raise ValueError(
                f"the graph has over {MAX_CLIQUES:,} cliques of dimension {len(levels)}: lower max_dimension"
            )
        sinks = {(*clique, end): ends & after[end] for clique, ends in sinks.items() for end in sorted(ends)}
    return levels


def betti_numbers(cliques: list[list[Clique]]) -> tuple[int, ...]:
    """The number of pieces, then of cavities in each dimension, with coefficients modulo 2.

    If `cliques` was cut at `max_dimension`, the last number is only an upper bound.
    """
    ranks = [0, *map(_boundary_rank, cliques, cliques[1:]), 0]
    return tuple(
        len(level) - ranks[dimension] - ranks[dimension + 1] for dimension, level in enumerate(cliques)
    )


def _boundary_rank(faces: list[Clique], cliques: list[Clique]) -> int:
    """Gaussian elimination modulo 2, with each column held as the bits of an integer."""
    rows = {face: row for row, face in enumerate(faces)}
    pivots: dict[int, int] = {}
    for clique in cliques:
        column = sum(1 << rows[face] for face in combinations(clique, len(clique) - 1))
        while column.bit_length() in pivots:
            column ^= pivots[column.bit_length()]
        if column:
            pivots[column.bit_length()] = column
    return len(pivots)
