"""Growing cell structures, and the two tools that SCANN uses beside them. They know of no environment."""

from cds_gym.cells.cliques import betti_numbers, directed_cliques
from cds_gym.cells.sequential import SequentialTest, Verdict
from cds_gym.cells.structure import MAX_CELLS, GrowingCells, Growth

__all__ = [
    "MAX_CELLS",
    "GrowingCells",
    "Growth",
    "SequentialTest",
    "Verdict",
    "betti_numbers",
    "directed_cliques",
]
