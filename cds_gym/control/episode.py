"""What can be asked of one loop, be it a single environment or one copy in a vector environment."""

import numpy as np

from cds_gym.control.loop import Loop


class EpisodeView:
    """A loop's spaces and rules, and what no agent may see of its present episode."""

    def __init__(self, loop: Loop, row: int) -> None:
        self._loop, self._row = loop, row
        self.setup, self.rules = loop.setup, loop.setup.rules
        self.observation_space, self.action_space = loop.observation_space, loop.action_space

    def oracle_return(self) -> float:
        """A bound on the present episode's expected return, read from the table at every fidelity."""
        return float(self.oracle_plan()["reward"].sum())

    def oracle_plan(self) -> dict[str, np.ndarray]:
        """The oracle's `rate`, `focus`, `power_db` and expected `reward` in each cycle of this episode."""
        return self._loop.oracle_plan(self._row)
