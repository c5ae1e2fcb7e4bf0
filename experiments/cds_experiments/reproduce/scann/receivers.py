"""The receivers that the Voronoi perceptor is compared with, and every setting tried for each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, Self

import numpy as np
from sklearn.cluster import KMeans
from sklearn.neighbors import KNeighborsClassifier

from cds_gym.perception import GridPerceptor, SequencePerceptor, VoronoiPerceptor
from cds_gym.perception.grid.perceptor import BOX_WIDTH, EARLIER_SHARE
from cds_gym.perception.voronoi.lags import lagged

GRID, VORONOI, SEQUENCE = "grid", "Voronoi", "sequence"
KMEANS, PLAIN_KMEANS, NEIGHBOURS = "k-means", "k-means, lags unweighted", "nearest neighbours"
CELL_LIMIT = 10**6  # the complexity threshold of the cognitive dynamic system's paper
CELLS = (25, 50, 100, 200, 400, 800, 1600)
PRESENT_STEPS = (6, 12, 18, 24, 36, 48, 60)  # multiples of 6 put cell walls on 16-QAM's decision lines
EARLIER_STEPS = ((), (2,), (3,), (4,), (6,), (12,), (2, 2), (3, 2), (4, 2), (4, 3), (2, 2, 2), (4, 2, 2))


@dataclass(frozen=True)
class Candidate:
    """One method at one setting. `make()` gives an object with `fit` and `predict`."""

    method: str
    focus: int
    cells: int  # the most that it may use; 0 for a method without cells
    setting: str
    make: Callable[[], Any]


class KMeansCells:
    """Cells placed by k-means, each deciding for the label that it saw most."""

    def __init__(self, cells: int) -> None:
        self.clusters = KMeans(cells, n_init=1, max_iter=25, random_state=0)

    def fit(self, points: np.ndarray, labels: np.ndarray) -> Self:
        cells = self.clusters.n_clusters
        self.clusters.fit(points[: max(4096, 16 * cells)])
        counts = np.bincount(self.clusters.predict(points) * 256 + labels, minlength=cells * 256)
        self.decisions = counts.reshape(cells, 256).argmax(axis=1)
        return self

    def predict(self, points: np.ndarray) -> np.ndarray:
        return self.decisions[self.clusters.predict(points)]


class AtFocusOne:
    """A classifier of points as a receiver. If `weighted`, it borrows the Voronoi perceptor's lag weights."""

    def __init__(self, classifier: Callable[..., Any], size: int, weighted: bool = True) -> None:
        self.classifier, self.weighted = classifier(size), weighted

    def fit(self, received: np.ndarray, sent: np.ndarray) -> Self:
        self.weights = VoronoiPerceptor(1, cells=3).fit(received, sent).lag_weights_ if self.weighted else 1
        self.classifier.fit(self._points(received), sent.ravel())
        return self

    def predict(self, received: np.ndarray) -> np.ndarray:
        return self.classifier.predict(self._points(received)).reshape(received.shape)

    def _points(self, received: np.ndarray) -> np.ndarray:
        return (lagged(received, 1, 0) * self.weights).astype(np.complex64).view(np.float32)


def candidates(symbols: int) -> Iterator[Candidate]:
    """Every method and setting that is tried on so many training symbols."""
    for present, earlier in product(PRESENT_STEPS, EARLIER_STEPS):
        steps = (present, *earlier)
        if (cells := int(np.prod(steps)) ** 2) <= CELL_LIMIT:
            precision = [10 * BOX_WIDTH / present, *(10 * BOX_WIDTH * EARLIER_SHARE / n for n in earlier)]
            make = partial(GridPerceptor, len(earlier), precision=precision)
            yield Candidate(GRID, len(earlier), cells, " × ".join(f"{n}²" for n in steps), make)
    for cells in (cells for cells in CELLS if cells <= symbols // 4):
        for focus in (1, 2, 3):
            yield Candidate(VORONOI, focus, cells, "", partial(VoronoiPerceptor, focus, cells=cells))
        yield Candidate(KMEANS, 1, cells, "", partial(AtFocusOne, KMeansCells, cells))
        yield Candidate(PLAIN_KMEANS, 1, cells, "", partial(AtFocusOne, KMeansCells, cells, False))
    for voters in (1, 5, 15):
        yield Candidate(
            NEIGHBOURS, 1, symbols, f"k = {voters}", partial(AtFocusOne, KNeighborsClassifier, voters)
        )
    yield Candidate(SEQUENCE, 1, 0, "", partial(SequencePerceptor, 1))
