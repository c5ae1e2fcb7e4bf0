"""A hidden Markov model of a link: a library of channels, what each would show, and how they change.

The channels lie on a grid of two hidden coordinates. The first orders them by error rate; the second takes up
whatever else the readings show. Each reading is a polynomial in the command and the two coordinates.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import expm
from scipy.special import expit

from cds_agents.link.cds_plus.cycles import ERROR, SPREAD, Cycles
from cds_gym.control.rules import ControlRules
from cds_gym.spec import HOLD

POWERS = np.array([(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2), (3, 0), (2, 1)])  # of the two coordinates
FREEDOM = 11  # of the readings' Student-t noise, whose tails forgive what the polynomials miss
LOGIT_DEVIATION = 1.7  # the logistic curve is close to a normal one of this deviation
ACK_FLOOR = 0.01  # no acknowledgement is taken as proof
RATE_TERM = 1
_LANDING_HARM = 0.25  # the mean and the deviation of what a jump's stale model adds to log10 of the error


def command_terms(
    rules: ControlRules, rate_index: np.ndarray, focus: np.ndarray, steps: np.ndarray, starved: np.ndarray
) -> np.ndarray:
    """The polynomial's terms in the command, [..., terms]. `term_degrees` gives the order of each."""
    log_rates = np.log(rules.rates)
    rate = (2 * (log_rates - log_rates[0]) / (np.ptp(log_rates) or 1) - 1)[rate_index]
    # Each level adds to the one below it, so a level that is rarely tried starts out like its neighbour.
    levels = [focus >= level for level in range(rules.max_focus + 1)]
    leap = steps / HOLD
    terms = [level * rate**power for level in levels for power in range(3)]
    terms += [rate**3, starved * rate, *(starved & level for level in levels)]
    terms += [
        leap**order * depth * rate**power
        for order in (1, 2)
        for depth in (focus > 0, focus / 4)
        for power in (0, 1)
    ]
    return np.stack(terms, axis=-1, dtype=np.float32)


def term_degrees(rules: ControlRules) -> np.ndarray:
    """How fine a correction each of `command_terms` is. The prior expects less of the finer ones."""
    levels = [min(level, 2) * 0.5 for level in range(rules.max_focus + 1)]
    degrees = [level + power for level in levels for power in range(3)]
    return np.array([*degrees, 3, 2, *(1 + level for level in levels), *[2, 2.5, 2.5, 3], *[1.5, 2, 2, 2.5]])


@dataclass(frozen=True, eq=False)
class ChannelModel:
    """With `feedback="ack"` the only reading is the logit of failing, and there is one coordinate."""

    rules: ControlRules
    weights: np.ndarray  # [command terms, POWERS, readings]
    uncertainty: np.ndarray  # the covariance of the error's weights, flattened on both sides
    noise: np.ndarray  # the readings' scatter matrix in each noise class
    spread_offset: np.ndarray  # how much higher the spread reads after an outage, on its few frames
    prior: np.ndarray  # [first, second]: where a link starts, and where it lands after a jump
    drift: np.ndarray  # the variance of a cycle's random step on each coordinate, in nodes
    jump: np.ndarray  # the probability of a jump in a cycle

    @cached_property
    def basis(self) -> np.ndarray:
        """The polynomial's terms in the hidden coordinates, [channels, POWERS]."""
        grid = np.stack(
            np.meshgrid(*(np.linspace(-1, 1, n) * (n > 1) for n in self.prior.shape), indexing="ij"), -1
        )
        return hidden_terms(grid.reshape(-1, 2))

    @cached_property
    def walks(self) -> list[np.ndarray]:
        """Each coordinate's symmetric transition matrix: diffusion between reflecting ends."""
        differences = (np.diff(np.eye(nodes), axis=0) for nodes in self.prior.shape)
        walks = (expm(-variance / 2 * d.T @ d) for variance, d in zip(self.drift, differences, strict=True))
        return [np.where(walk > 1e-7, walk, 0).astype(np.float32) for walk in walks]

    def drifted(self, belief: np.ndarray) -> np.ndarray:
        """`belief` [..., first, second] after a cycle with no jump."""
        return self.walks[0] @ belief @ self.walks[1]

    def branches(self, belief: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`belief` one cycle on, in two parts: the link held, and it jumped."""
        return (1 - self.jump) * self.drifted(belief), self.jump * self.prior

    def terms(self, cycles: Cycles) -> np.ndarray:
        """The command terms of `cycles`."""
        return command_terms(self.rules, *cycles[:4])

    def targets(self, cycles: Cycles) -> np.ndarray:
        """The readings that the polynomials predict."""
        readings = cycles.readings.copy()
        readings[..., SPREAD] -= self.spread_offset * ~cycles.decoded
        return readings

    def block_deviation(self, cycles: Cycles) -> np.ndarray:
        """How far a block's error scatters about its prediction."""
        return np.sqrt(self.noise[2 * cycles.starved, ERROR, ERROR], dtype=np.float32)

    def first_readings(self, cycles: Cycles) -> np.ndarray:
        """The first reading that each channel would give, [..., channels]."""
        return self.terms(cycles) @ self.weights[..., ERROR] @ self.basis.T

    def distances(self, cycles: Cycles) -> np.ndarray:
        """The squared Mahalanobis distance of the readings from each channel's, [..., channels]."""
        misses = np.tensordot(self.terms(cycles), self.weights, 1)
        misses[..., 0, :] -= self.targets(cycles)
        white = misses @ self._whiteners[cycles.noise_class]
        products = (white @ white.swapaxes(-1, -2)).reshape(-1, len(POWERS) ** 2)
        return np.maximum(products @ self.basis_products.T, 0).reshape(*cycles.decoded.shape, -1)

    @cached_property
    def basis_products(self) -> np.ndarray:
        """Each channel's outer product of `basis`, flattened."""
        return (self.basis[:, :, None] * self.basis[:, None, :]).reshape(len(self.basis), -1)

    @cached_property
    def _whiteners(self) -> np.ndarray:
        return np.linalg.cholesky(np.linalg.inv(self.noise)).astype(np.float32)

    def likelihoods(self, cycles: Cycles) -> tuple[np.ndarray, np.ndarray]:
        """How well each channel explains each cycle if the link held, and if it jumped.

        Both are [..., first, second], and they share an unknown factor.
        """
        shape = (*cycles.decoded.shape, *self.prior.shape)
        if self.rules.feedback == "ack":
            sign = np.where(cycles.decoded, np.float32(-1), np.float32(1))[..., None]
            held = (ACK_FLOOR + expit(sign * self.first_readings(cycles))).reshape(shape)
            return held, held.copy()
        landing, shift = self._landing
        held = self._density(cycles)
        jumped = landing._density(cycles._replace(readings=cycles.readings - shift))
        total = (held.max(axis=-1) + jumped.max(axis=-1))[..., None]
        held, jumped = held / total + np.float32(1e-12), jumped / total + np.float32(1e-12)
        held[~cycles.legible] = jumped[~cycles.legible] = 1
        # An outage is surer evidence than the estimate from its few labelled frames.
        failed = Cycles(*(column[~cycles.decoded] for column in cycles))
        logits = self.first_readings(failed) * (LOGIT_DEVIATION / self.block_deviation(failed))[:, None]
        held[~cycles.decoded] *= ACK_FLOOR + expit(logits)
        return held.reshape(shape), jumped.reshape(shape)

    def _density(self, cycles: Cycles) -> np.ndarray:
        """The Student-t density of the readings, up to a constant."""
        heights = self._whiteners.diagonal(axis1=1, axis2=2).prod(axis=1)[cycles.noise_class]
        kernel = np.float32(FREEDOM) / (FREEDOM + np.minimum(self.distances(cycles), np.float32(1e4)))
        for _ in range(3):  # to the power (FREEDOM + READINGS) / 2
            kernel *= kernel
        return heights[..., None] * kernel

    @cached_property
    def _landing(self) -> tuple["ChannelModel", np.ndarray]:
        """The model and the shift of the first readings after a jump, when the receiver's own model is stale.

        That raises all but the spread, by an unknown amount.
        """
        direction = (self.noise[0, ERROR] / self.noise[0, ERROR, ERROR]).astype(np.float32)
        direction[SPREAD] = 0
        noise = 4 * self.noise + _LANDING_HARM**2 * np.outer(direction, direction)
        return replace(self, noise=noise), _LANDING_HARM * direction


def hidden_terms(coordinates: np.ndarray) -> np.ndarray:
    """The POWERS of `coordinates` [..., 2]."""
    return (coordinates[..., None, :] ** POWERS).prod(axis=-1).astype(np.float32)
