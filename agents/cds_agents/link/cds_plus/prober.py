"""The belief under acknowledgements: Bayes' rule over the library, and the worth of finding out more."""

import numpy as np
from scipy.special import logit

from cds_agents.link.cds_plus.cycles import Cycles, delay, read_cycles
from cds_agents.link.cds_plus.library import Library
from cds_agents.link.cds_plus.planning import Outlook, destinations
from cds_gym.spec import Field

# For each unit of `optimism`: the cycles for which news pays, and the tilt towards better channels.
_NEWS_CYCLES, _TILT = 1.5, 0.375
_NEWS_AGE = 4  # cycles of drift before it is used, on average


class Prober:
    """An acknowledgement tells nothing of a setting that is not tried, so commands earn a bonus for news."""

    def __init__(self, library: Library, optimism: float) -> None:
        self.library, self.model, self.rules, self.optimism = library, library.model, library.rules, optimism
        drift, prior = self.model.walks[0], self.model.prior.ravel()
        self._walk = (1 - self.model.jump) * drift + self.model.jump * prior
        prices = self.rules.max_price / 2 * np.arange(self.rules.max_focus + 1)[:, None]
        rewards = (1 - library.risks[:, 0]) * (library.gains + self.rules.outage_cost) - prices
        usual_focus = (prior @ rewards.max(axis=-1)).argmax()
        self._rewards = (np.linalg.matrix_power(drift, _NEWS_AGE) @ rewards[:, usual_focus]).astype(
            np.float32
        )

    def perceive(self, belief: np.ndarray | None, recent: np.ndarray, age: np.ndarray) -> np.ndarray:
        """The belief [episodes, channels] at the latest cycle whose outcome has been shown."""
        late, prior = delay(self.rules), self.model.prior.ravel()
        belief = prior if belief is None else np.where(age[:, None] > late, belief @ self._walk, prior)
        cycle = Cycles(*(values[:, -1] for values in read_cycles(self.rules, recent)))
        likelihood, _ = self.model.likelihoods(cycle._replace(starved=cycle.starved & (age > late)))
        belief = belief * np.where(age[:, None] >= late, likelihood[..., 0], 1)
        return belief / belief.sum(axis=1, keepdims=True)

    def outlook(self, belief: np.ndarray, recent: np.ndarray, age: np.ndarray) -> Outlook:
        """What to expect of the next cycle, after the blocks whose outcome is still to come."""
        late, risks = delay(self.rules), self.library.risks
        rate_index, focus = self.rules.rate_index(recent), self.rules.focus(recent)
        joint = belief[:, None]  # [episodes, outcomes of those blocks, channels]
        starved = ((recent[:, -1, Field.DECODED] < 0.5) & (age >= late))[:, None].astype(int)
        for t in range(-late, 0):
            joint, risk = (
                joint @ self._walk,
                risks[:, starved, focus[:, [t]], rate_index[:, [t]]].transpose(1, 2, 0),
            )
            joint = np.hstack([joint * (1 - risk), joint * risk])
            starved = np.hstack([np.zeros_like(starved), np.ones_like(starved)])
        joint = joint @ self.model.walks[0]

        hope = joint.sum(axis=1) * np.exp(_TILT * self.optimism * self.library.worth)
        hope /= hope.sum(axis=1, keepdims=True)
        logits = logit(np.clip(np.tensordot(hope, risks, 1), 1e-7, 1 - 1e-6))
        each = np.ones(len(age))
        return Outlook(
            logits,
            self.library.staleness(hope),
            0 * each,
            self.model.jump * each,
            (joint.sum(axis=-1) * starved).sum(axis=1),
            each,
            _NEWS_CYCLES * self.optimism * self._informed_reward(joint, recent[:, -1]),
        )

    def _informed_reward(self, joint: np.ndarray, observations: np.ndarray) -> np.ndarray:
        """A cycle's reward at the best rate, once a command's outcome is known, [episodes, action]."""
        focus, rate_index = destinations(self.rules, observations)
        failing = joint[:, :, None] * self.library.risks[:, 0, focus, rate_index].transpose(1, 2, 0)[:, None]
        failed = np.tensordot(failing, self._rewards, 1)
        decoded = (joint @ self._rewards)[:, :, None] - failed
        return (failed.max(axis=-1) + decoded.max(axis=-1)).sum(axis=1)
