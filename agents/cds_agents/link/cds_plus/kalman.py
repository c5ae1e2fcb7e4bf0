"""Gaussian beliefs and their updates, over any leading axes."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from cds_agents.link.cds_plus.corrections import outer

FREEDOM = 15  # evidence is weighed by Student's t, so that one odd reading decides little


class Gaussian(NamedTuple):
    mean: np.ndarray
    covariance: np.ndarray


class Innovation(NamedTuple):
    """How far readings are from their prediction."""

    miss: np.ndarray  # [readings, 1]
    shared: np.ndarray  # its covariance with the state, [state, readings]
    covariance: np.ndarray
    precision: np.ndarray

    @classmethod
    def of(
        cls, belief: Gaussian, slopes: np.ndarray, noise: np.ndarray, readings: np.ndarray
    ) -> "Innovation":
        """For `readings` that are `slopes` times the state, plus `noise`."""
        shared = belief.covariance @ slopes.mT
        covariance = slopes @ shared + noise
        miss = readings[..., None] - slopes @ belief.mean[..., None]
        return cls(miss, shared, covariance, np.linalg.inv(covariance))

    @property
    def distance(self) -> np.ndarray:
        """The squared Mahalanobis distance."""
        return (self.miss.mT @ self.precision @ self.miss)[..., 0, 0]

    def log_evidence(self) -> np.ndarray:
        """The readings' log-likelihood, up to a constant."""
        tails = (FREEDOM + self.miss.shape[-2]) * np.log1p(self.distance / FREEDOM)
        return -(np.linalg.slogdet(self.covariance)[1] + tails) / 2

    def shift(self) -> np.ndarray:
        """What the readings add to the state's mean."""
        return (self.shared @ (self.precision @ self.miss))[..., 0]

    def update(self, belief: Gaussian) -> Gaussian:
        """Kalman's update."""
        return Gaussian(
            belief.mean + self.shift(), belief.covariance - self.shared @ self.precision @ self.shared.mT
        )

    def score(self, parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and Fisher information in the log scale of each of `covariance`'s `parts`."""
        pull, shares = (self.precision @ self.miss)[..., None, :, :], self.precision[..., None, :, :] @ parts
        weight = (FREEDOM + self.miss.shape[-2]) / (FREEDOM + self.distance[..., None])
        gradient = weight * (pull.mT @ parts @ pull)[..., 0, 0] - shares.trace(axis1=-2, axis2=-1)
        return gradient / 2, (shares * shares.mT).sum(axis=(-2, -1)) / 2


def given_positive(
    belief: Gaussian, slopes: np.ndarray, level: np.ndarray, noise: np.ndarray, known: np.ndarray
) -> tuple[Gaussian, np.ndarray]:
    """`belief` where `level + slopes · state + noise` is `known` to be positive, and the log-evidence."""
    shared = (belief.covariance @ slopes[..., None])[..., 0]
    deviation = np.sqrt((slopes * shared).sum(axis=-1) + noise)
    margin = np.maximum((level + (slopes * belief.mean).sum(axis=-1)) / deviation, -4)
    log_chance = log_ndtr(margin)
    pull = known * np.exp(-(margin**2) / 2 - log_chance) / np.sqrt(2 * np.pi)
    shared /= deviation[..., None]
    covariance = belief.covariance - outer(shared) * (pull * (margin + pull))[..., None, None]
    return Gaussian(belief.mean + shared * pull[..., None], covariance), known * log_chance


def merged(beliefs: Gaussian, chances: np.ndarray) -> Gaussian:
    """The Gaussian with the moments of a mixture, whose parts lie along the first axis."""
    mean = (chances[..., None] * beliefs.mean).sum(axis=0)
    covariance = (chances[..., None, None] * (beliefs.covariance + outer(beliefs.mean - mean))).sum(axis=0)
    return Gaussian(mean, (covariance + covariance.mT) / 2)
