"""Measuring `symbol` fidelity on a grid of channel points, for a table.

Each node's fresh model is measured on many frames. At the anchors, stale and starved models are measured
beside the fresh one on the same, fewer frames, so that their difference is precise too.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from cds_gym._support.progress import progress_bar
from cds_gym._support.threads import thread_map
from cds_gym.control.measure import FLOOR, Reading, read
from cds_gym.control.setup import Block, Setup
from cds_gym.control.tables.grid import Axis
from cds_gym.control.tables.lookup import Statistic
from cds_gym.control.tables.table import ControlTable
from cds_gym.perception import Perceptor

STARVED_MODELS = 8  # one is luckier than another, so a cell averages several
PAIRED_MODELS = 2  # of them, to see what staleness adds
GROUPS = 32  # in a batch. A group is as many frames as the training frames.
MOST_BATCHES = 4
PRECISION = 0.025  # the standard error of a fresh error rate at which batches stop
NEGLIGIBLE_ERROR = 1e-4  # and the error rate under which they do
_SEED = 0xCA11B
Node = tuple[int, int]


class TableMeasurement:
    """One calibration. `effort` scales the number of frames that are scored."""

    def __init__(self, setup: Setup, axes: tuple[Axis, Axis], effort: float = 1.0) -> None:
        self.setup = setup
        self.noise, self.memory = axes
        self.levels = range(setup.rules.max_focus + 1)
        self.groups = STARVED_MODELS * math.ceil(GROUPS * effort / STARVED_MODELS)

    def run(self, identity: dict[str, Any]) -> ControlTable:
        """Measure every node and anchor, under progress bars."""
        noise, memory = self.noise, self.memory
        fresh = self._over("fresh models", self.measure_fresh, range(noise.nodes), range(memory.nodes))
        stale = self._over(
            "stale models", lambda node: self.measure_stale(node, fresh[node]), noise.anchors, memory.anchors
        )
        fresh, stale = np.moveaxis(fresh, 2, 0), np.moveaxis(stale, (0, 1), (4, 5))
        return ControlTable(identity, noise, memory, fresh, stale, self.setup.pedestal)

    def reproduces(self, table: ControlTable) -> bool:
        """Whether `table`'s fresh models measure the same now: focus 0 at every node, and all at the last.

        The random numbers are the same, so only rounding can differ.
        """
        nodes = list(np.ndindex(self.noise.nodes, self.memory.nodes))

        def same(node: Node) -> bool:
            now = self.measure_fresh(node, self.levels if node == nodes[-1] else range(1))
            then = table.fresh[: len(now), *node].astype(float)
            means = (10 ** cells[:, : Statistic.ERROR_DEVIATION] for cells in (now, then))
            return np.allclose(next(means), next(means), rtol=0.02, atol=NEGLIGIBLE_ERROR / 5)

        return same(nodes[-1]) and all(thread_map(same, nodes[:-1]))

    def _over(
        self, what: str, work: Callable[[Node], np.ndarray], rows: Sequence[int], columns: Sequence[int]
    ) -> np.ndarray:
        with progress_bar(f"Calibrating {self.setup.env_id}: {what}", len(rows) * len(columns)) as advance:

            def counted(node: Node) -> np.ndarray:
                result = work(node)
                advance()
                return result

            results = np.array(thread_map(counted, itertools.product(rows, columns)))
        return results.reshape(len(rows), len(columns), *results.shape[1:])

    def _send(self, node: Node, gaps: tuple[float, float], frames: int, side: int, *stream: int) -> Block:
        """A stream gives the same random numbers at every point, which keeps the table smooth."""
        point = self.noise.value(node[0], gaps[0]), self.memory.value(node[1], gaps[1])
        return self.setup.channel.send(*point, frames, np.random.default_rng([_SEED, side, *stream]), side)

    def _scored(self, node: Node, groups: int, *stream: int) -> Block:
        return self._send(node, (0, 0), groups * self.setup.rules.training_frames, 1, *stream)

    def _labelled(self, node: Node, gaps: tuple[float, float], decoded: int, draws: int = 1) -> list[Block]:
        """The labels after a decoded block, or several draws of those after an outage."""
        if decoded:
            return [self._send(node, gaps, self.setup.rules.frames, 0, 0)]
        return [
            self._send(node, gaps, self.setup.rules.training_frames, 0, 1 + draw, *node)
            for draw in range(draws)
        ]

    def _fit(self, focus: int, blocks: list[Block]) -> list[Perceptor]:
        return [self.setup.receiver.make(focus).fit(received, sent) for sent, received in blocks]

    def _read(self, models: list[Perceptor], block: Block, parts: int) -> np.ndarray:
        """Readings of equal parts of `block`, with the models taking turns."""
        pieces = zip(np.split(block[0], parts), np.split(block[1], parts), strict=True)
        return np.array([read(self.setup.channel, *pair) for pair in zip(itertools.cycle(models), pieces)])

    def measure_fresh(self, node: Node, levels: range | None = None) -> np.ndarray:
        """A node's cells [focus, Statistic]."""
        rules, labelled = self.setup.rules, self._labelled(node, (0, 0), decoded=1)
        batch = cache(partial(self._scored, node, self.groups))
        cells = []
        for focus in levels or self.levels:
            models, readings = self._fit(focus, labelled), np.empty((0, len(Reading._fields)))
            for number in range(MOST_BATCHES):
                readings = np.concatenate([readings, self._read(models, batch(number), self.groups)])
                errors = readings[:, 0]
                if (
                    errors.mean() < NEGLIGIBLE_ERROR
                    or errors.std() / len(errors) ** 0.5 < PRECISION * errors.mean()
                ):
                    break
            spread = models[0].spread(*labelled[0][::-1])
            cells.append(_fresh_cell(readings, spread, rules.training_frames / rules.frames))
        return np.array(cells)

    def measure_stale(self, node: Node, fresh_cells: np.ndarray) -> np.ndarray:
        """An anchor's part of `ControlTable.stale`, [focus, decoded, noise gap, memory gap, 5]."""
        gaps = list(itertools.product(self.noise.measured_gaps, self.memory.measured_gaps))
        block = self._scored(node, self.groups // 2, MOST_BATCHES, *node)
        readings = np.empty((len(self.levels), 2, len(gaps), len(Reading._fields)))
        for decoded, (i, gap) in itertools.product((0, 1), enumerate(gaps)):
            labelled = self._labelled(node, gap, decoded, PAIRED_MODELS)
            for focus in self.levels:
                readings[focus, decoded, i] = self._read(
                    self._fit(focus, labelled), block, len(labelled)
                ).mean(axis=0)
        excess = readings - readings[:, :, [len(gaps) // 2]]

        # What starving alone does, on more models and frames.
        block = self._scored(node, 2 * self.groups, MOST_BATCHES + 1, *node)
        labelled_by_outcome = [self._labelled(node, (0, 0), decoded, STARVED_MODELS) for decoded in (0, 1)]
        stale = np.zeros(excess.shape)
        for focus in self.levels:
            starved, full = (self._fit(focus, labelled) for labelled in labelled_by_outcome)
            hungry, fed = (self._read(models, block, len(models)).mean(axis=0) for models in (starved, full))
            excess[focus, 0] += hungry - fed
            stale[focus, 0, :, -1] = self._deviation_between(starved, block)
        fresh = 10 ** fresh_cells[:, None, None, : Statistic.SPREAD]
        # The cap on a gain only ever meets error rates of a few counts.
        stale[..., :-1] = np.log10(np.maximum(1 + excess[..., :-1] / fresh, 0.5))
        return stale.reshape(*stale.shape[:2], len(self.noise.measured_gaps), -1, 5)

    def _deviation_between(self, models: list[Perceptor], block: Block) -> float:
        """How much log10 of the error rate differs from model to model, on a quarter of `block`."""
        sent, received = (values[: len(values) // 4] for values in block)
        decided = [np.split(model.predict(received), STARVED_MODELS) for model in models]
        rate = self.setup.channel.error_rate
        errors = np.array([list(map(rate, np.split(sent, STARVED_MODELS), parts)) for parts in decided])
        return float(
            _log10_deviation(_variance_between_rows(errors) / (errors.mean() + NEGLIGIBLE_ERROR) ** 2)
        )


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

    cell = np.empty(len(Statistic))
    cell[: Statistic.SPREAD] = np.log10(means[:-1])
    cell[Statistic.SPREAD_OF_FEW] = np.log10(means[-1])
    cell[Statistic.SPREAD] = np.log10(block_spread + FLOOR)
    cell[Statistic.ERROR_DEVIATION] = _log10_deviation(covariance[0, 0] * group_share)
    cell[Statistic.ESTIMATE_DEVIATION] = _log10_deviation(covariance[0, 0] * (1 - group_share))
    cell[Statistic.NEAR_SLOPE : Statistic.NEAR_DEVIATION] = slopes
    cell[Statistic.NEAR_DEVIATION :] = _log10_deviation(own * group_share)
    return cell
