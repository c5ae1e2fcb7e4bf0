from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from cds_gym.cells import betti_numbers, directed_cliques

OCTAHEDRON = [(a, b) for a, b in combinations(range(6), 2) if a // 2 != b // 2]
TORUS = [
    tuple(sorted((4 * row + column, 4 * ((row + down) % 4) + (column + right) % 4)))
    for row in range(4)
    for column in range(4)
    for down, right in ((0, 1), (1, 0), (1, 1))
]


@pytest.mark.parametrize(
    "nodes, edges, counts, betti",
    [
        (3, [(0, 1), (1, 2), (2, 0)], [3, 3], (1, 1)),
        (3, [(0, 1), (1, 2), (0, 2)], [3, 3, 1], (1, 0, 0)),
        (2, [(0, 1), (1, 0), (1, 0), (1, 1)], [2, 2], (1, 1)),
        (3, [], [3], (3,)),
        (0, [], [], ()),
        (6, OCTAHEDRON, [6, 12, 8], (1, 0, 1)),
        (16, TORUS, [16, 48, 32], (1, 2, 1)),
        # The complex of injective words on n letters has a sphere for each derangement.
        (4, list(permutations(range(4), 2)), [4, 12, 24, 24], (1, 0, 0, 9)),
    ],
)
def test_known_graphs(nodes, edges, counts, betti):
    cliques = directed_cliques(nodes, edges)
    assert list(map(len, cliques)) == counts
    assert betti_numbers(cliques) == betti


@given(st.sets(st.tuples(st.integers(0, 5), st.integers(0, 5))))
def test_cliques_follow_their_definition_and_betti_zero_counts_pieces(edges):
    cliques = directed_cliques(6, edges)
    orders = (order for size in range(1, 7) for order in permutations(range(6), size))
    expected = {order for order in orders if edges.issuperset(combinations(order, 2))}
    assert {clique for level in cliques for clique in level} == expected
    matrix = np.array([[(a, b) in edges for b in range(6)] for a in range(6)])
    assert betti_numbers(cliques)[0] == connected_components(matrix, directed=False)[0]
    assert betti_numbers(directed_cliques(6, edges, 2))[:2] == betti_numbers(cliques)[:2]


def test_bad_graphs_are_refused():
    with pytest.raises(ValueError, match="node"):
        directed_cliques(2, [(0, 2)])
    with pytest.raises(ValueError, match="max_dimension"):
        directed_cliques(60, permutations(range(60), 2))
