"""Growing cells that carry class counts: they grow where errors gather, and give posteriors."""

import numpy as np

from cds_gym.cells import GrowingCells
from cds_gym.perception.voronoi.borders import move_borders

SAMPLES_PER_INSERTION = 100
GROWTH_PER_ROUND = 0.25
BORDER_ROUNDS = 8
BORDER_RATE = 0.15
IDLE_COUNT = 0.05  # a cell whose counts have faded below this is out of use
PRIOR_STRENGTHS = 2.0 ** np.arange(-3, 12)


class LabelledCells:
    """`cells`, with `counts` [cells, classes] of the labels that each has seen."""

    def __init__(self, cells: GrowingCells, counts: np.ndarray) -> None:
        self.cells, self.counts = cells, counts

    def adapt(self, points: np.ndarray, labels: np.ndarray, steps: int, rng: np.random.Generator) -> None:
        """Pull the cells towards `steps` samples drawn from `points`. Older counts fade fast."""
        rows = rng.integers(len(points), size=steps)
        self.count(self.cells.adapt(points.take(rows, axis=0)), labels.take(rows), 0.3)

    def grow(self, points: np.ndarray, labels: np.ndarray, target: int, rng: np.random.Generator) -> None:
        """Adapt to samples drawn from `points`, and insert where errors gather, up to `target` cells."""
        while len(self.cells) < target:
            count = min(max(int(GROWTH_PER_ROUND * len(self.cells)), 1), target - len(self.cells))
            self.adapt(points, labels, count * SAMPLES_PER_INSERTION, rng)
            parents = self.cells.insert(count)
            self.counts = np.concatenate([self.counts, 0.1 * self.counts[parents].mean(axis=1)])
            if len(self.cells) == target:  # the newest cells must find their place too
                self.adapt(points, labels, count * SAMPLES_PER_INSERTION, rng)

    def move_borders(self, points: np.ndarray, labels: np.ndarray, rate: float = BORDER_RATE) -> np.ndarray:
        """One pass of supervised steps. Returns each sample's winner."""
        columns, classes = self.cells.columns(), self.counts.argmax(axis=1).astype(np.int32)
        winners = move_borders(columns, classes, self.cells.weighted(points), labels, rate)
        self.cells.set_columns(columns)
        return winners

    def refine(self, points: np.ndarray, labels: np.ndarray, steps: int, rng: np.random.Generator) -> None:
        """Move the borders on `steps` samples drawn from `points`, ever more gently."""
        for left in range(BORDER_ROUNDS, 0, -1):
            rows = rng.integers(len(points), size=steps // BORDER_ROUNDS + 1)
            drawn = labels.take(rows)
            winners = self.move_borders(points.take(rows, axis=0), drawn, BORDER_RATE * left / BORDER_ROUNDS)
            self.count(winners, drawn, 0.7)

    def count(self, winners: np.ndarray, labels: np.ndarray, keep: float) -> None:
        """Fade the counts to the share `keep`, add these labels, and charge each error to its cell."""
        classes = self.counts.shape[1]
        seen = np.bincount(winners * classes + labels, minlength=self.counts.size).reshape(-1, classes)
        self.counts = keep * self.counts + seen
        self.cells.charge(winners, self.counts.argmax(axis=1).take(winners) != labels)

    def prune(self) -> None:
        """Delete the cells that samples no longer reach."""
        self.counts = self.counts[self.cells.prune(self.counts.sum(axis=1) < IDLE_COUNT)]

    def posteriors(self) -> np.ndarray:
        """Each cell's class shares, shrunk towards its neighbours' by the best leave-one-out amount."""
        counts, (sources, targets) = self.counts, self.cells.edges
        around = np.add.reduceat(counts[targets], np.searchsorted(sources, np.arange(len(counts)))) + 0.5
        prior, totals = around / around.sum(axis=1, keepdims=True), counts.sum(axis=1)
        cells, classes = np.nonzero(counts > 0.5)
        seen, strengths = counts[cells, classes], PRIOR_STRENGTHS[:, None]
        others, all_others = np.maximum(seen - 1, 0), np.maximum(totals[cells] - 1, 0)
        likelihoods = np.log((others + strengths * prior[cells, classes]) / (all_others + strengths)) @ seen
        strength = PRIOR_STRENGTHS[likelihoods.argmax()]
        return ((counts + strength * prior) / (totals[:, None] + strength)).astype(np.float32)
