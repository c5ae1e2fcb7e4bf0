from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from scipy.spatial.distance import cdist

from cds_gym.cells import GrowingCells, Growth


def grown(points, count, **growth):
    cells = GrowingCells(points[: growth.get("dimension", 2) + 1], Growth(count, **growth))
    rng = np.random.default_rng(0)
    while len(cells) < count:
        cells.charge(cells.adapt(rng.choice(points, 100)))
        cells.insert()
    return cells


def simplex_set(cells):
    return {frozenset(row) for row in cells.simplices.tolist()}


class AnyOrder(RuleBasedStateMachine):
    """Runs the structure beside the paper's two rules, written with plain sets."""

    @initialize(dimension=st.integers(1, 4), cap=st.integers(5, 40))
    def start(self, dimension, cap):
        self.rng = np.random.default_rng(cap)
        self.cells = GrowingCells(self.rng.normal(size=(dimension + 1, 5)), Growth(cap, dimension))
        self.expected = {frozenset(range(dimension + 1))}

    @rule(count=st.integers(0, 50))
    def adapt(self, count):
        self.cells.charge(self.cells.adapt(self.rng.normal(size=(count, 5))))

    @rule(count=st.integers(0, 8))
    def insert(self, count):
        old, total = len(self.cells), self.cells.counters.sum()
        pairs = self.cells.insert(count)
        assert len(self.cells) == old + len(pairs) <= old + count
        assert len(pairs) or not count or old == self.cells.growth.max_cells
        assert self.cells.counters.sum() == pytest.approx(total)
        for new, pair in enumerate(pairs.tolist(), old):
            split = {simplex for simplex in self.expected if simplex >= set(pair)}
            assert split
            self.expected ^= split | {simplex - {end} | {new} for simplex in split for end in pair}

    @rule(choice=st.integers(0, 1000))
    def delete(self, choice):
        cell = choice % len(self.cells)
        remaining = {simplex for simplex in self.expected if cell not in simplex}
        if not remaining:
            with pytest.raises(ValueError, match="no cells"):
                self.cells.delete(cell)
            return
        centres = self.cells.centres
        kept = self.cells.delete(cell).tolist()
        assert np.array_equal(self.cells.centres, centres[kept])
        self.expected = {frozenset(map(kept.index, simplex)) for simplex in remaining}

    @rule(share=st.floats(0, 1))
    def prune(self, share):
        idle = self.rng.random(len(self.cells)) <= share
        kept = self.cells.prune(idle).tolist()
        assert set(kept) >= set(np.flatnonzero(~idle))
        self.expected = {frozenset(map(kept.index, each)) for each in self.expected if each <= set(kept)}

    @invariant()
    def only_whole_simplices(self):
        cells = self.cells
        assert simplex_set(cells) == self.expected
        assert len(cells.simplices) == len(self.expected) > 0
        assert {len(simplex) for simplex in self.expected} == {cells.growth.dimension + 1}
        assert set().union(*self.expected) == set(range(len(cells)))
        edges = {edge for simplex in self.expected for edge in permutations(simplex, 2)}
        assert sorted(map(tuple, cells.edges.T.tolist())) == sorted(edges)
        assert len(cells.counters) == len(cells) <= cells.growth.max_cells
        assert (cells.counters >= 0).all()
        assert np.isfinite(cells.centres).all()


TestAnyOrder = AnyOrder.TestCase


def test_a_grown_mesh_of_triangles_is_a_disc():
    cells = grown(np.random.default_rng(0).random((2000, 2)), 60)
    assert len(cells) - cells.edges.shape[1] // 2 + len(cells.simplices) == 1  # Euler's formula


@given(st.integers(1, 11), st.integers(3, 70))
def test_nearest_is_the_least_weighted_distance(size, count):
    rng = np.random.default_rng(size * count)
    points = rng.normal(size=(200, size))
    cells = grown(points, count)
    cells.weights = rng.random(size)
    distances = cdist(points * cells.weights, cells.centres * cells.weights)
    assert distances[np.arange(200), cells.nearest(points)] == pytest.approx(distances.min(axis=1), abs=1e-5)


def test_adaptation_moves_the_winner_and_its_neighbours_only():
    cells = GrowingCells([[0.0], [4.0]], Growth(dimension=1))
    cells.insert()
    assert cells.adapt([[-1.0]]).tolist() == [0]
    assert cells.centres.ravel() == pytest.approx([-0.06, 4, 2 - 3 * 0.002])


def test_counters_decay_after_each_sample():
    cells = GrowingCells(np.eye(3))
    winners, amounts, expected = np.array([0, 2, 2, 1, 0]), np.array([1, 2, 0, 4, 5.0]), np.zeros(3)
    for winner, amount in zip([*winners, *winners], [*amounts, *amounts], strict=True):
        expected[winner] += amount
        expected *= 0.95 ** (1 / 3)
    cells.charge(winners, amounts)
    cells.charge(winners, amounts)
    assert cells.counters == pytest.approx(expected)


def test_insertion_splits_the_busiest_cells_longest_edge_and_shares_counters_by_volume():
    cells = GrowingCells([[0, 0], [3, 0], [0, 8]])
    cells.counters[0] = 121
    assert cells.insert().tolist() == [[0, 2]]
    assert cells.centres[3].tolist() == [0, 4]
    assert cells.counters == pytest.approx([49, 0, 0, 72])  # the mean edge falls from 5.5 to 3.5


def test_cells_gather_where_the_samples_do_and_pruning_parts_two_clusters():
    rng = np.random.default_rng(0)
    points = rng.random((4000, 2)) + np.where(rng.random((4000, 1)) < 0.8, 0, 5)
    cells = grown(points, 100)
    cells.prune(np.bincount(cells.nearest(points), minlength=100) == 0)
    dense = cells.centres[:, 0] < 3
    assert 0.7 < dense.mean() < 0.9
    assert np.mean([dense[a] != dense[b] for row in cells.simplices for a, b in combinations(row, 2)]) < 0.05


def test_equal_points_grow_without_harm():
    assert np.isfinite(grown(np.ones((10, 2)), 20).counters).all()


def test_arrays_restore_the_structure_and_damage_is_refused():
    cells = grown(np.random.default_rng(0).random((100, 3)), 12)
    arrays = cells.get_arrays()
    assert np.array_equal(GrowingCells.from_arrays(arrays, cells.growth, 3).edges, cells.edges)
    with pytest.raises(ValueError, match="damaged"):
        GrowingCells.from_arrays(arrays | {"simplices": arrays["simplices"] + 1}, cells.growth, 3)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: Growth(max_cells=2), "max_cells"),
        (lambda: Growth(max_cells=10**7), "max_cells"),
        (lambda: Growth(decay=np.nan), "decay"),
        (lambda: GrowingCells(np.eye(2)), "corners"),
        (lambda: GrowingCells(np.eye(3)).nearest([[0, 1]]), "rows of 3"),
        (lambda: GrowingCells(np.eye(3)).adapt([[0, 1, np.nan]]), "finite"),
        (lambda: GrowingCells(np.eye(3)).delete(3), "cell"),
        (lambda: GrowingCells(np.eye(3)).insert(-1), "count"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
