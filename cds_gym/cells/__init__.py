"""Growing cell structures, and the two tools that SCANN uses beside them. They know of no environment."""

from cds_gym.cells.cliques import betti_numbers, directed_cliques
from cds_gym.cells.sequential import SequentialTest, Verdict
from cds_gym.cells.structure import GrowingCells, Growth

__all__ = ["GrowingCells", "Growth", "SequentialTest", "Verdict", "betti_numbers", "directed_cliques"]
