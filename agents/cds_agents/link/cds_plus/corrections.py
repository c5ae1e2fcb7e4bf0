"""What may be wrong with a learned model on the present link, as the state of a Kalman filter.

The state holds the channel's two coordinates, which may leave the library, an offset for each reading, and
weights on `features`, which mend the error's course over rate, focus and leaps. Each prior is laid out once
for each of `DOUBTS`. The deviations below are those under full doubt, in log10 of the error rate.
"""

import numpy as np

from cds_agents.link.cds_plus.cycles import READINGS
from cds_agents.link.cds_plus.model import POWERS, ChannelModel
from cds_gym.control.rules import ControlRules
from cds_gym.spec import HOLD

CHANNEL, OFFSETS, WEIGHTS = slice(0, 2), slice(2, 2 + READINGS), slice(2 + READINGS, None)
DOUBTS = np.array([0.1, 1.0])  # the link is familiar, or it is foreign
TOGETHER = np.array([1, 1, 0.8, 1, 0])  # how the readings rise with the error when the channel is the same

_FIRST_OFFSET, _FIRST_OWN = 0.3, np.array([0.9, 0.9, 0.9, 2.7, 2.7])  # shared, and each reading's own
_OWN = np.array([1.2, 1.2, 1.2, 1.2, 0.36])  # each reading's own change of offset, beside a shared one of 1
_PER_CYCLE, _PER_MOVE, _PER_JUMP = 0.01, 0.015, 0.12  # the offsets' changes
_RATE, _LEVEL, _LEAP, _HARM = 0.25, 0.05, 0.12, 0.5  # the weights
_RENEWED = 0.5  # the weights' change at a jump, as a share of that
_EDGE = 0.9  # the polynomials are continued straight from here, where they would soon turn
_LOWER_POWERS = np.maximum(POWERS - np.array([[0, 0], [1, 0], [0, 1]])[:, None], 0)
_FACTORS = np.vstack([np.ones(len(POWERS)), POWERS.T])


def outer(vectors: np.ndarray) -> np.ndarray:
    """Each vector's outer product with itself."""
    return vectors[..., :, None] * vectors[..., None, :]


def tangent_terms(coordinates: np.ndarray) -> np.ndarray:
    """The model's hidden terms at any `coordinates` [..., 2], then their two slopes: [..., 3, POWERS]."""
    inside = np.clip(coordinates, -_EDGE, _EDGE)
    powers = inside[..., None] ** np.arange(POWERS.max() + 1)
    terms = _FACTORS * powers[..., 0, _LOWER_POWERS[..., 0]] * powers[..., 1, _LOWER_POWERS[..., 1]]
    terms[..., :1, :] += (coordinates - inside)[..., None, :] @ terms[..., 1:, :]
    return terms


def features(rules: ControlRules) -> np.ndarray:
    """What the weights multiply at a held setting, [focus, rate, weights].

    The last two are zero there. After a change of rate they are `leap_size` and the harm that was predicted.
    """
    focus, rate_index = np.indices((rules.max_focus + 1, len(rules.rates)))
    levels = [focus >= level for level in range(1, rules.max_focus + 1)]
    return np.stack(
        [2 * rate_index / max(len(rules.rates) - 1, 1) - 1, *levels, 0 * focus, 0 * focus], axis=-1
    )


def leap_size(steps: np.ndarray | int) -> np.ndarray | float:
    """The square of a change of rate, as a share of the largest."""
    return (steps / HOLD) ** 2


class Priors:
    """The state's mean at the `start`, and covariances [DOUBTS, state, state].

    `first` is that of the start. The others are added by a cycle's `drift` of the channel and `creep` of the
    offsets, by a `move` of one focus level or the longest leap, and by the `landing` after a jump.
    `changes` holds the middle three.
    """

    def __init__(self, model: ChannelModel) -> None:
        spreads = [_RATE, *[_LEVEL] * model.rules.max_focus, _LEAP, _HARM]
        self.start = np.zeros(WEIGHTS.start + len(spreads))
        nodes, chances, doubt = model.basis[:, 1:3], model.prior.ravel(), DOUBTS[:, None, None] ** 2
        self.start[CHANNEL] = chances @ nodes

        anywhere = self._within(CHANNEL, np.cov(nodes.T, aweights=chances, ddof=0))
        weights = self._within(WEIGHTS, doubt * np.diag(spreads) ** 2)
        offsets = doubt * outer(_FIRST_OFFSET * TOGETHER) + (doubt * np.diag(_FIRST_OWN)) ** 2
        change = self._within(OFFSETS, doubt * (outer(TOGETHER) + np.diag(_OWN) ** 2))
        self.first = anywhere + weights + self._within(OFFSETS, offsets)
        self.drift = self._within(
            CHANNEL, np.diag(model.drift * (2 / (np.array(model.prior.shape) - 1)) ** 2)
        )
        self.creep, self.move = _PER_CYCLE**2 * change, _PER_MOVE**2 * change
        self.changes = np.stack([self.drift, self.creep, self.move], axis=1)
        self.landing = anywhere + _RENEWED**2 * weights + _PER_JUMP**2 * change

    def _within(self, part: slice, covariance: np.ndarray) -> np.ndarray:
        whole = np.zeros((len(DOUBTS), len(self.start), len(self.start)))
        whole[:, part, part] = covariance
        return whole
