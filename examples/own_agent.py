"""An agent of your own. From this folder:

cds-gym compare FiberOFDM-v0 --agents own_agent:Climber,cds,fixed --steps 20000
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cds_agents.agent import Agent
from cds_agents.training import Training
from cds_gym.spec import Field


class Climber(Agent):
    """Holds one focus level, and raises the rate while the error is a margin under the threshold."""

    @dataclass(frozen=True)
    class Settings:
        focus: int = 2

    batched = True  # acting changes nothing in the agent, so test episodes may run side by side
    margin = 0.3  # in decades of error rate

    def act(self, observations: np.ndarray, state: Any, starts: np.ndarray) -> tuple[np.ndarray, Any]:
        rules = self.problem.rules
        room = -observations[:, Field.ERROR] - self.margin
        target = rules.rate_index(observations) + np.fix(4 * room).astype(int)
        target -= 4 * (observations[:, Field.DECODED] < 0.5)
        return rules.action_towards(observations, target, self.settings.focus), state

    def learn(self, training: Training, steps: int) -> None:
        """Keep the margin that earns most on validation episodes."""
        margins = (0.0, 0.1, 0.2, 0.3, 0.5)
        episodes = max(steps // len(margins) // self.problem.rules.cycles, 1)
        returns = []
        for margin in margins:
            self.margin = margin
            returns.append(training.validate(self, episodes))
        self.margin = margins[np.argmax(returns)]

    def get_arrays(self) -> dict[str, np.ndarray]:
        return {"margin": np.array(self.margin)}

    def set_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        self.margin = float(arrays["margin"])
