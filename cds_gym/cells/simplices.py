"""The mesh that joins the cells: an array with a row of cell numbers for each simplex."""

import numpy as np

from cds_gym._support.kernels import kernel


@kernel
def edges_of(simplices: np.ndarray, cells: int) -> np.ndarray:
    """Each edge once in each direction, as rows of sources and targets, sorted by source."""
    corners = simplices.shape[1]
    starts = np.zeros(cells + 1, np.int64)
    for cell in simplices.ravel():
        starts[cell + 1] += 1
    for cell in range(cells):
        starts[cell + 1] += starts[cell]
    members, filled = np.empty(simplices.size, np.int64), starts.copy()
    for simplex in range(len(simplices)):
        for corner in range(corners):
            cell = simplices[simplex, corner]
            members[filled[cell]] = simplex
            filled[cell] += 1

    edges, count = np.empty((2, simplices.size * (corners - 1)), np.int64), 0
    seen_from = np.zeros(cells, np.int64) - 1
    for cell in range(cells):
        seen_from[cell] = cell
        for member in range(starts[cell], starts[cell + 1]):
            for corner in range(corners):
                other = simplices[members[member], corner]
                if seen_from[other] != cell:
                    seen_from[other] = cell
                    edges[0, count], edges[1, count] = cell, other
                    count += 1
    return edges[:, :count].copy()


@kernel
def split_edges(simplices: np.ndarray, pairs: np.ndarray, first_new: int) -> np.ndarray:
    """Put cell `first_new + i` on the edge `pairs[i]`: each simplex on that edge becomes two.

    No two pairs may name the same edge.
    """
    count, corners = simplices.shape
    mesh = simplices.copy()
    for pair in range(len(pairs)):
        one, other, new = pairs[pair, 0], pairs[pair, 1], first_new + pair
        for simplex in range(count):
            at_one = at_other = -1
            for corner in range(corners):
                at_one = corner if mesh[simplex, corner] == one else at_one
                at_other = corner if mesh[simplex, corner] == other else at_other
            if at_one >= 0 and at_other >= 0:
                if count == len(mesh):
                    mesh = np.concatenate((mesh, mesh))
                for corner in range(corners):
                    mesh[count, corner] = mesh[simplex, corner]
                mesh[simplex, at_one] = mesh[count, at_other] = new
                count += 1
    return mesh[:count]
