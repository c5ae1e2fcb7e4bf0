"""What the sequence model learns of pairs of situations: transition priors, and their nonlinear means.

Tables are indexed [earlier, present]. The last row stands for an earlier position outside the frame.
"""

import numpy as np

from cds_gym.kernels import kernel

OUTLIER_POWER = 3.0  # an innovation's weight falls once its power is this many times the mean


def transition_priors(labels: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, float]:
    """Priors [situations + 1, situations], and how far they are from independence (0 to 1).

    Frequencies move towards independent, even odds by the share of their χ² that chance explains, so few
    labels add no noise to the decisions. A situation that never occurred has prior zero.
    """
    size, seen = len(counts), counts > 0
    freedom = seen.sum() - 1
    marginal = _shrunk(counts[None], seen / seen.sum(), freedom)[0]
    pairs = labels[:, :-1] * np.intp(size) + labels[:, 1:]
    rows = _shrunk(np.bincount(pairs.ravel(), minlength=size**2).reshape(size, size), marginal, freedom**2)
    return np.vstack([rows, marginal]), float(marginal @ np.abs(rows - marginal).sum(axis=1) / 2)


def _shrunk(counts: np.ndarray, target: np.ndarray, freedom: int) -> np.ndarray:
    totals = counts.sum(axis=1, keepdims=True)
    expected = totals * target
    chi_square = ((counts - expected) ** 2 / np.maximum(expected, 1e-9)).sum()
    kept = 1 - freedom / chi_square if chi_square > freedom else 0.0
    return target + kept * (counts - expected) / (totals + 1)


def pair_means(innovations: np.ndarray, labels: np.ndarray, situations: int, focus: int) -> np.ndarray:
    """Fit a table for each lag, [lags, situations + 1, situations, axes], and take it out of `innovations`.

    `innovations` is [axes, frames, time]. Focus 0 has one table, of which only the last row is used.
    """
    lags = range(1, focus + 1) if focus else [labels.shape[1]]
    tables = np.zeros((len(lags), situations + 1, situations, len(innovations)))
    flat = innovations.reshape(len(innovations), -1)
    cells = [_cells(labels, lag, situations) for lag in lags]
    weights = np.ones(labels.size, np.float32)
    # The second sweep plays down impulses, which the first cannot yet tell from rare pairs.
    for robust in (False, True):
        if robust:
            weights = outlier_weights(flat)
        for table, cell in zip(tables, cells, strict=True):
            mass, sums, variance = _cell_sums(flat, weights, cell, (situations + 1) * situations)
            mass = mass.reshape(situations + 1, situations, 1)
            change = _effects(sums.T.reshape(table.shape) + mass * table, mass, variance) - table
            table += change
            _subtract(flat, cell, np.ascontiguousarray(change.reshape(-1, len(flat)).T, np.float32))
    return tables


def outlier_weights(innovations: np.ndarray) -> np.ndarray:
    """A weight for each column of `innovations` [axes, symbols]: 1 for all but the largest."""
    power = np.einsum("an,an->n", innovations, innovations)
    limit = np.float32(OUTLIER_POWER * power.mean() + 1e-12)
    return limit / np.maximum(power, limit)


def _effects(sums: np.ndarray, mass: np.ndarray, variance: float) -> np.ndarray:
    """The present situation's effect, the earlier one's, and their interaction, each shrunk on its own."""
    table = np.zeros_like(sums)
    for axis in (0, 1, ()):
        count = mass.sum(axis=axis, keepdims=True) + 1e-9
        mean = (sums - mass * table).sum(axis=axis, keepdims=True) / count
        trust = count / (count + 8)
        signal = max((trust * (mean**2 - variance / count)).mean() / trust.mean(), 0.0)
        table += mean * signal / (signal + variance / count + 1e-30)
    return table


def _cells(labels: np.ndarray, lag: int, situations: int) -> np.ndarray:
    earlier = np.full(labels.shape, situations, np.uint16)
    earlier[:, lag:] = labels[:, :-lag]
    return (earlier * situations + labels).ravel()


@kernel
def _cell_sums(
    values: np.ndarray, weights: np.ndarray, cells: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray, float]:
    """Each cell's weight and weighted sums, and the weighted variance within cells."""
    mass, sums, squares = np.zeros(size), np.zeros((len(values), size)), 0.0
    for n in range(cells.size):
        mass[cells[n]] += weights[n]
    for a in range(len(values)):
        for n in range(cells.size):
            sums[a, cells[n]] += weights[n] * values[a, n]
            squares += weights[n] * values[a, n] * values[a, n]
    freedom = 0.0
    for cell in range(size):
        if mass[cell] > 1:
            freedom += mass[cell] - 1
        for a in range(len(values)):
            squares -= sums[a, cell] ** 2 / (mass[cell] + 1e-9)
    return mass, sums, max(squares, 0.0) / (len(values) * max(freedom, 1.0))


@kernel
def _subtract(values: np.ndarray, cells: np.ndarray, table: np.ndarray) -> None:
    for a in range(len(values)):
        for n in range(cells.size):
            values[a, n] -= table[a, cells[n]]
