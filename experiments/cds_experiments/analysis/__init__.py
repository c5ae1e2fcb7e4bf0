"""Statistics and rankings: numbers in, numbers out.

Scores are [seeds, episodes], or [episodes] for an agent that does not depend on its seed. `intervals` gives
their means and differences with 95% intervals, and `ranking` turns those into verdicts.
"""

from cds_experiments.analysis.intervals import (
    Interval,
    as_shares,
    interval,
    paired_difference,
    ratio_interval,
)
from cds_experiments.analysis.ranking import Ranking

__all__ = ["Interval", "Ranking", "as_shares", "interval", "paired_difference", "ratio_interval"]
