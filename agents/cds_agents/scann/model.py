"""What SCANN knows of each cell, action → response → reward, and the plan that follows from it."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from cds_gym.cells import GrowingCells, SequentialTest, Verdict, betti_numbers, directed_cliques

GRAPH_RESPONSES = 4  # a cell's likeliest responses enter the graph of cliques, which bounds their number


class Steps(NamedTuple):
    """Transitions, a row for each, oldest first."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    responses: np.ndarray  # the observations that followed
    terminated: np.ndarray


class Plan(NamedTuple):
    """The outcome of dynamic programming."""

    worth: np.ndarray  # [cells, actions]; an untried action has its cell's value
    policy: np.ndarray  # for each cell, the action whose worth is highest after its doubt is taken off
    surprises: np.ndarray  # for each step, the part of its return that its cell and action do not explain


class CellModel:
    """A Markov decision process whose states are cells, counted from `steps`.

    A transition counts once `test` has confirmed it. Until then, or if it is rejected, its share stays in the
    cell that it left, so a stray jump neither tempts nor scares the planner. Rewards and ends always count.
    """

    def __init__(self, steps: Steps, cells: GrowingCells, actions: int, test: SequentialTest | None) -> None:
        self.steps, size = steps, len(cells)
        self.here, self.there = cells.nearest(steps.observations), cells.nearest(steps.responses)
        self.pairs = self.here * actions + steps.actions
        tries = np.bincount(self.pairs, minlength=size * actions)
        self.tries = tries.reshape(size, actions)
        self.rewards = self._mean(steps.rewards)

        going = ~steps.terminated
        links = (self.pairs * size + self.there)[going]
        links, link_of, seen = np.unique(links, return_inverse=True, return_counts=True)
        pairs, responses = np.divmod(links, size)
        self.verdicts = np.full(len(links), Verdict.CONFIRMED)
        if test:
            trials, order = np.empty_like(self.pairs), np.argsort(self.pairs, kind="stable")
            trials[order] = np.arange(len(order)) - np.repeat(tries.cumsum() - tries, tries)
            self.verdicts = test.verdicts(link_of, trials[going], tries[pairs])
        responses = np.where(self.verdicts == Verdict.CONFIRMED, responses, pairs // actions)
        self.transitions = csr_array((seen / tries[pairs], (pairs, responses)), (size * actions, size))

    def plan(self, discount: float, caution: float) -> Plan:
        """Plan with each action doubted by `caution` standard errors, which a rough plan measures first."""
        rare = self.tries < 0.05 * self.tries.max(axis=1, keepdims=True)
        surprises = self._iterate(discount, np.where(rare, np.inf, 0)).surprises
        # Five steps' worth of the overall variance steadies the estimate in a cell with few steps.
        squares = np.bincount(self.here, surprises**2, len(self.tries)) + 5 * surprises.var()
        variances = squares / (np.maximum(self.tries - 1, 0).sum(axis=1) + 5)
        return self._iterate(discount, caution * np.sqrt(variances[:, None] / np.maximum(self.tries, 1)))

    def slopes(self, plan: Plan, before: np.ndarray) -> np.ndarray:
        """How steeply the return varies with each field, for one cell and action (root mean square).

        What chance would explain is taken off. A field that no longer varies inside cells keeps `before`.
        """
        slopes = np.empty(len(before))
        for field, column in enumerate(self.steps.observations.T):
            offsets = self._unexplained(column)
            products = offsets * plan.surprises
            parts = offsets**2, products, products**2
            spreads, moments, chance = (np.bincount(self.pairs, part) for part in parts)
            inertia = 0.01 * len(column) * column.var(dtype=float) or 1.0
            varies = spreads > 1e-12 * inertia
            explained = max(np.sum((moments**2 - chance)[varies] / spreads[varies]), 0)
            slopes[field] = np.sqrt((explained + inertia * before[field] ** 2) / (spreads.sum() + inertia))
        return slopes

    def topology(self, policy: np.ndarray) -> dict[str, int]:
        """Counts of directed cliques and of cavities in the graph of confirmed moves under `policy`."""
        cells, actions = self.tries.shape
        moves = self.transitions[np.arange(cells) * actions + policy].tocoo()
        order = np.lexsort((-moves.data, moves.row))
        edges = np.column_stack([moves.row, moves.col])[order]
        edges = edges[edges[:, 0] != edges[:, 1]]
        ranks = np.arange(len(edges)) - np.searchsorted(edges[:, 0], edges[:, 0])
        cliques = directed_cliques(cells, edges[ranks < GRAPH_RESPONSES].tolist(), max_dimension=3)
        cliques += [[]] * (4 - len(cliques))
        betti = betti_numbers(cliques)
        counts = {f"cliques_{n}": len(cliques[n]) for n in (1, 2, 3)}
        return counts | {f"betti_{n}": betti[n] for n in (0, 1, 2)}

    def _iterate(self, discount: float, doubt: np.ndarray) -> Plan:
        """Value iteration. A cell that no step has left is worth as little as the worst of the others."""
        cells, visited = np.arange(len(self.tries)), self.tries.any(axis=1)
        doubt = np.where(self.tries > 0, doubt, np.inf)
        values = np.zeros(len(cells))
        for _ in range(round(7 / (1 - discount))):  # leaves under a thousandth of the starting error
            worth = self.rewards + discount * (self.transitions @ values).reshape(self.tries.shape)
            policy = (worth - doubt).argmax(axis=1)
            values = worth[cells, policy]
            values[~visited] = values[visited].min()
        returns = self.steps.rewards + discount * values[self.there] * ~self.steps.terminated
        return Plan(np.where(self.tries > 0, worth, values[:, None]), policy, self._unexplained(returns))

    def _mean(self, values: np.ndarray) -> np.ndarray:
        sums = np.bincount(self.pairs, values, self.tries.size).reshape(self.tries.shape)
        return sums / np.maximum(self.tries, 1)

    def _unexplained(self, values: np.ndarray) -> np.ndarray:
        return values - self._mean(values).take(self.pairs)
