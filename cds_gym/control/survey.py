"""Measuring `symbol` fidelity on a grid of channel points, for a table.

Each node's fresh model is measured on many frames. At the anchors, stale and starved models are measured beside
the fresh one on the same, fewer frames, so that their ratio is precise too.
"""

import itertools
import math

import numpy as np

from cds_gym.control.grid import plan_axes
from cds_gym.control.lookup import Column
from cds_gym.control.measure import FLOOR, read
from cds_gym.control.setup import Block, Setup
from cds_gym.control.shelf import identity
from cds_gym.control.table import Table
from cds_gym.perception import Perceptor
from cds_gym.progress import progress_bar
from cds_gym.threads import thread_map

STARVED_MODELS = 8  # one is luckier than another, so a cell averages several
GROUPS = 32  # in a batch. A group is as many frames as the training frames.
MOST_BATCHES = 4
PRECISION = 0.025  # the standard error of a fresh error rate at which batches stop
NEGLIGIBLE_ERROR = 1e-4  # and the error rate under which they do
_SEED = 0xCA11B
Node = tuple[int, int]


class Survey:
    """One calibration. `effort` scales the number of frames that are scored."""

    def __init__(self, setup: Setup, effort: float = 1.0) -> None:
        self.setup = setup
        self.noise, self.memory = plan_axes(setup)
        self.levels = range(setup.rules.max_focus + 1)
        self.groups = STARVED_MODELS * math.ceil(GROUPS * effort / STARVED_MODELS)
        self.anchors = list(itertools.product(self.noise.anchors, self.memory.anchors))
        self._paired: dict[Node, Block] = {}
        self._readings: dict[tuple[Node, Node, int, int], np.ndarray] = {}  # by anchor, model, focus, decoded
        self._deviations: dict[tuple[Node, int], float] = {}  # between starved models, by anchor and focus

    def run(self) -> Table:
        """Measure every node, under a progress bar."""
        noise, memory = self.noise, self.memory
        nodes = list(itertools.product(range(noise.nodes), range(memory.nodes)))
        self._paired = {anchor: self._scored_block(anchor, MOST_BATCHES) for anchor in self.anchors}
        with progress_bar(f"Calibrating {self.setup.env_id}", len(nodes)) as advance:

            def work(node: Node) -> list[np.ndarray]:
                cells = self._measure_models_of(node)
                advance()
                return cells

            fresh = np.reshape(thread_map(work, nodes), (noise.nodes, memory.nodes, len(self.levels), -1))

        sizes = (len(self.levels), 2, *map(len, (noise.gaps, memory.gaps, noise.anchors, memory.anchors)))
        stale = np.empty((*sizes, 5))
        for focus, decoded, a, b, i, j in np.ndindex(sizes):
            anchor = noise.anchors[i], memory.anchors[j]
            model = noise.model_nodes(anchor[0])[a], memory.model_nodes(anchor[1])[b]
            ratio = self._readings[anchor, model, focus, decoded] / self._readings[anchor, anchor, focus, 1]
            stale[focus, decoded, a, b, i, j] = (
                *np.log10(ratio[:-1]),
                0 if decoded else self._deviations[anchor, focus],
            )
        return Table(identity(self.setup), noise, memory, np.moveaxis(fresh, 2, 0), stale)

    def _send(self, node: Node, frames: int, side: int, *stream: int) -> Block:
        rng = np.random.default_rng([_SEED, side, *stream])
        return self.setup.channel.send(
            self.noise.values[node[0]], self.memory.values[node[1]], frames, rng, side
        )

    def _scored_block(self, node: Node, batch: int) -> Block:
        """Every node gets the same random numbers, which keeps the table smooth."""
        return self._send(node, self.groups * self.setup.rules.training_frames, 1, batch)

    def _read(self, models: list[Perceptor], block: Block, parts: int) -> np.ndarray:
        """Readings of equal parts of `block`, with the models taking turns."""
        pieces = zip(np.split(block[0], parts), np.split(block[1], parts), strict=True)
        return np.array([read(self.setup.channel, *pair) for pair in zip(itertools.cycle(models), pieces)])

    def _measure_models_of(self, node: Node) -> list[np.ndarray]:
        """Fit this node's models, and try them at the anchors that they serve. Returns its fresh cells."""
        rules, make = self.setup.rules, self.setup.receiver.make
        served = [
            anchor
            for anchor in self.anchors
            if node[0] in self.noise.model_nodes(anchor[0]) and node[1] in self.memory.model_nodes(anchor[1])
        ]
        sent, received = self._send(node, rules.frames, 0, 0)
        few = [
            self._send(node, rules.training_frames, 0, 1 + draw, *node)
            for draw in range(STARVED_MODELS)
            if served
        ]
        batches: list[Block] = []
        cells = []
        for focus in self.levels:
            full, starved = make(focus).fit(received, sent), [make(focus).fit(*block[::-1]) for block in few]
            readings = self._read_until_precise(full, node, batches)
            cells.append(
                _fresh_cell(readings, full.spread(received, sent), rules.training_frames / rules.frames)
            )
            for anchor, (decoded, models) in itertools.product(served, enumerate([starved, [full]])):
                block = self._paired[anchor]
                # One error is added to each count, so that a ratio of two rare events stays sane.
                reading = self._read(models, block, len(models)).mean(axis=0) + 1 / block[0].size
                self._readings[anchor, node, focus, decoded] = reading
            if node in self.anchors:
                self._deviations[node, focus] = self._deviation_between(starved, self._paired[node])
        return cells

    def _read_until_precise(self, model: Perceptor, node: Node, batches: list[Block]) -> np.ndarray:
        readings = np.empty((0, 5))
        for batch in range(MOST_BATCHES):
            if batch == len(batches):
                batches.append(self._scored_block(node, batch))
            readings = np.concatenate([readings, self._read([model], batches[batch], self.groups)])
            errors = readings[:, 0]
            if (
                errors.mean() < NEGLIGIBLE_ERROR
                or errors.std() / len(errors) ** 0.5 < PRECISION * errors.mean()
            ):
                break
        return readings

    def _deviation_between(self, models: list[Perceptor], block: Block) -> float:
        """How much log10 of the error rate differs from model to model."""
        sent = np.split(block[0], STARVED_MODELS)
        decided = [np.split(model.predict(block[1]), STARVED_MODELS) for model in models]
        errors = np.array([list(map(self.setup.channel.error_rate, sent, parts)) for parts in decided])
        return float(_log10_deviation(_variance_between_rows(errors) / (errors.mean() + FLOOR) ** 2))


def _log10_deviation(relative_variance: np.ndarray | float) -> np.ndarray:
    """The deviation of log10 of a log-normal value."""
    return np.sqrt(np.log1p(relative_variance)) / np.log(10)


def _variance_between_rows(values: np.ndarray) -> float:
    """The variance of the rows' own effect, by a two-way analysis of variance."""
    rows, columns = values.shape
    residual = values - values.mean(axis=0) - values.mean(axis=1, keepdims=True) + values.mean()
    chance = (residual**2).sum() / ((rows - 1) * (columns - 1)) / columns
    return max(float(values.mean(axis=1).var(ddof=1) - chance), 0.0)


def _fresh_cell(readings: np.ndarray, block_spread: float, group_share: float) -> np.ndarray:
    """A cell from the readings of many groups, each `group_share` of a block."""
    means = readings.mean(axis=0) + FLOOR
    covariance = np.cov(readings / means, rowvar=False)  # of the logarithms, to first order
    slopes = covariance[0, 1:] / (covariance[0, 0] + FLOOR)
    own = np.maximum(covariance.diagonal()[1:] - slopes * covariance[0, 1:], 0)

    cell = np.empty(len(Column))
    cell[: Column.SPREAD] = np.log10(means[:-1])
    cell[Column.SPREAD_OF_FEW] = np.log10(means[-1])
    cell[Column.SPREAD] = np.log10(block_spread + FLOOR)
    cell[Column.ERROR_DEVIATION] = _log10_deviation(covariance[0, 0] * group_share)
    cell[Column.ESTIMATE_DEVIATION] = _log10_deviation(covariance[0, 0] * (1 - group_share))
    cell[Column.NEAR_SLOPE : Column.NEAR_DEVIATION] = slopes
    cell[Column.NEAR_DEVIATION :] = _log10_deviation(own * group_share)
    return cell
