"""Learning from labels: move the borders between cells so that fewer samples cross them.

This is generalised learning vector quantisation (Sato and Yamada, 1996). A sample's margin is
(d⁻ − d⁺) / (d⁻ + d⁺), with d⁺ the squared distance to the nearest cell of its class and d⁻ to the nearest of
another. The loss is a sigmoid of the margin, so a far outlier pulls as little as a sample that is safe.
"""

import numpy as np

from cds_gym._support.kernels import kernel
from cds_gym.cells.search import FAR, first_equal, measure, pull

STEEPNESS = 2.0


@kernel
def move_borders(
    columns: np.ndarray, classes: np.ndarray, points: np.ndarray, labels: np.ndarray, rate: float
) -> np.ndarray:
    """Descend the loss a sample at a time, and return each sample's winner. `classes` is int32."""
    winners = np.empty(len(points), np.int64)
    squares = np.empty(columns.shape[1], np.float32)
    bits, numbers = squares.view(np.int32), np.arange(len(squares)).astype(np.int32)
    for row in range(len(points)):
        measure(columns, points, row, squares)
        label, own_bits, rival_bits = np.int32(labels[row]), FAR, FAR
        for cell in range(len(bits)):
            own_bits = min(own_bits, np.int32(bits[cell] | (0 if classes[cell] == label else FAR)))
            rival_bits = min(rival_bits, np.int32(bits[cell] | (FAR if classes[cell] == label else 0)))
        winner = winners[row] = first_equal(bits, numbers, min(own_bits, rival_bits))
        if max(own_bits, rival_bits) == FAR or own_bits == rival_bits:
            continue
        loser = first_equal(bits, numbers, max(own_bits, rival_bits))
        own, rival = (winner, loser) if own_bits < rival_bits else (loser, winner)
        near = squares[own] / (squares[own] + squares[rival])
        step = rate / np.cosh(STEEPNESS * (1 - 2 * near)) ** 2
        pull(columns, own, points, row, step * (1 - near))
        pull(columns, rival, points, row, -step * near)
    return winners
