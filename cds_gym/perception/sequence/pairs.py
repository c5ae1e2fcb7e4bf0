"""The nonlinear part of the sequence model: what an earlier and a present state together add to the mean."""

import numpy as np

from cds_gym._support.kernels import kernel

OUTLIER_POWER = 3.0  # an innovation's weight falls once its power is this many times the mean


def pair_means(innovations: np.ndarray, cells: list[np.ndarray], states: int) -> np.ndarray:
    """Fit tables [lags, axes, states + 1, states], and take them out of `innovations` [axes, symbols]."""
    tables = np.zeros((len(cells), len(innovations), states + 1, states))
    weights = np.ones(innovations.shape[1], np.float32)
    # The second sweep plays down impulses, which the first cannot yet tell from rare pairs.
    for robust in (False, True):
        if robust:
            weights = outlier_weights(innovations)
        for table, cell in zip(tables, cells, strict=True):
            mass, sums, variance = cell_sums(innovations, weights, cell, states)
            change = effects(sums + mass * table, mass, variance) - table
            table += change
            _subtract(innovations, cell, change.reshape(len(change), -1).astype(np.float32))
    return tables


def outlier_weights(innovations: np.ndarray) -> np.ndarray:
    """A weight for each column of `innovations` [axes, symbols]: 1 for all but the largest."""
    power = np.einsum("an,an->n", innovations, innovations)
    limit = np.float32(OUTLIER_POWER * power.mean() + 1e-12)
    return limit / np.maximum(power, limit)


def shrunk(means: np.ndarray, counts: np.ndarray, variance: float) -> np.ndarray:
    """Groups' `means` [axes, ...], moved towards zero by the share of their spread that chance explains."""
    trust, chance = counts / (counts + 8), variance / counts
    signal = max((trust * (means**2 - chance)).sum() / (trust.sum() * len(means)), 0.0)
    return means * (signal / (signal + chance + 1e-30))


def effects(sums: np.ndarray, mass: np.ndarray, variance: float) -> np.ndarray:
    """Cells' means as the present state's effect, the earlier one's and their interaction, each shrunk."""
    table = np.zeros_like(sums)
    for axis in (-2, -1, ()):
        counts = mass.sum(axis=axis, keepdims=True) + 1e-9
        table += shrunk((sums - mass * table).sum(axis=axis, keepdims=True) / counts, counts, variance)
    return table


@kernel
def cell_sums(
    values: np.ndarray, weights: np.ndarray, cells: np.ndarray, states: int
) -> tuple[np.ndarray, np.ndarray, float]:
    """Each cell's weight, its weighted sums of `values` [axes, symbols], and the variance within cells."""
    axes, size = len(values), (states + 1) * states
    mass, sums, squares, freedom = np.zeros(size), np.zeros((axes, size)), 0.0, 0.0
    for n in range(cells.size):
        mass[cells[n]] += weights[n]
    for a in range(axes):
        for n in range(cells.size):
            sums[a, cells[n]] += weights[n] * values[a, n]
        for n in range(cells.size):
            squares += weights[n] * values[a, n] * values[a, n]
    for cell in range(size):
        freedom += max(mass[cell] - 1, 0.0)
        for a in range(axes):
            squares -= sums[a, cell] * sums[a, cell] / (mass[cell] + 1e-9)
    variance = max(squares, 0.0) / (axes * max(freedom, 1.0))
    return mass.reshape(states + 1, states), sums.reshape(axes, states + 1, states), variance


@kernel
def _subtract(values: np.ndarray, cells: np.ndarray, table: np.ndarray) -> None:
    for a in range(len(values)):
        for n in range(cells.size):
            values[a, n] -= table[a, cells[n]]
