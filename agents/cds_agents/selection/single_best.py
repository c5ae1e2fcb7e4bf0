"""The baseline of algorithm selection: one choice for every task."""

import numpy as np

from cds_agents.selection.selector import Selector


class SingleBestAgent(Selector):
    """Always takes the choice with the best mean over the training tasks on which it tried them all."""

    batched = True
    blind = True

    def scores(self, features: np.ndarray) -> np.ndarray:
        """Mean rewards, whatever the features. Before any task is fully tried, every result counts."""
        cases, size = self.cases, len(self.cases)
        complete = np.flatnonzero(cases.tried[:size] == self.choices)
        if len(complete):
            means = cases.results[complete].mean(axis=0, dtype=float)
        else:  # a choice with no result yet looks best, so each is tried even with no offline budget
            results = cases.results[:size]
            means = (np.nansum(results, axis=0) + 1) / (np.isfinite(results).sum(axis=0) + 1)
        return np.tile(means, (len(features), 1))
