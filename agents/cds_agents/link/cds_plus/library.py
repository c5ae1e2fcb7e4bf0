"""What a `ChannelModel` predicts for every setting on every channel, laid out for planning."""

from functools import cached_property

import numpy as np
from scipy.special import expit

from cds_agents.link.cds_plus.cycles import ERROR
from cds_agents.link.cds_plus.model import LOGIT_DEVIATION, POWERS, ChannelModel, command_terms

# The harm of a leap varies more than its curve shows, so planning counts it higher. Under acknowledgements
# the curve is hardly learned, and is left as it is.
CAUTION = {"full": 1.6, "ack": 1.0}


class Library:
    """Error rates with their uncertainty, and the risks of an outage that follow from them."""

    def __init__(self, model: ChannelModel) -> None:
        self.model, self.rules = model, model.rules

    def _setting_terms(self, steps: int) -> np.ndarray:
        """The command terms of each setting [starved, focus, rate], reached by a change of `steps`."""
        starved, focus, rate_index = np.indices((2, self.rules.max_focus + 1, len(self.rules.rates)))
        return command_terms(self.rules, rate_index, focus, np.full_like(focus, steps), starved > 0)

    @cached_property
    def error_curves(self) -> np.ndarray:
        """Each setting's log10(error / threshold) as weights on `basis`, [starved, focus, rate, POWERS]."""
        return self._setting_terms(0) @ self.model.weights[..., ERROR]

    @cached_property
    def error_variances(self) -> np.ndarray:
        """Its variance as weights on `basis_products`: a block's noise, and the uncertainty of the curves."""
        terms, covariance = (
            self._setting_terms(0),
            self.model.uncertainty.reshape(2 * self.model.weights.shape[:2]),
        )
        variances = np.einsum("sfra,apbq,sfrb->sfrpq", terms, covariance, terms, optimize=True)
        variances[..., 0, 0] += self.model.noise[::2, ERROR, ERROR, None, None]
        return variances.reshape(*terms.shape[:3], -1)

    @cached_property
    def stale_curves(self) -> np.ndarray:
        """What a change of rate adds to the error, [its linear and square terms, focus, rate, POWERS]."""
        up, down = (
            self._setting_terms(steps)[0] @ self.model.weights[..., ERROR] - self.error_curves[0]
            for steps in (1, -1)
        )
        return np.stack([up - down, up + down]) / 2 * CAUTION[self.rules.feedback]

    @cached_property
    def risks(self) -> np.ndarray:
        """Each channel's risk of an outage at a held rate, [channels, starved, focus, rate].

        Far from the data a polynomial may turn, so the risk is made to rise with the rate.
        """
        mean, variance = (
            self.error_curves @ self.model.basis.T,
            self.error_variances @ self.model.basis_products.T,
        )
        logits = np.moveaxis(LOGIT_DEVIATION * mean / np.sqrt(abs(variance)), -1, 0)
        safest = logits.argmin(axis=-1)[..., None]
        logits = np.where(np.arange(logits.shape[-1]) < safest, logits.min(axis=-1, keepdims=True), logits)
        return np.ascontiguousarray(
            expit(np.clip(np.maximum.accumulate(logits, axis=-1), -60, 15)), np.float32
        )

    def staleness(self, beliefs: np.ndarray) -> np.ndarray:
        """`stale_curves` under each belief, as changes of the logit, [rows, 2, starved, focus, rate]."""
        products = beliefs @ self.model.basis_products
        basis, shape = products[:, : len(POWERS)], (len(beliefs), 1, *self.error_curves.shape[:3])
        squares = (products @ self._second_moments).reshape(shape)
        means = (basis @ self.error_curves.reshape(-1, len(POWERS)).T).reshape(shape)
        rises = (basis @ self.stale_curves.reshape(-1, len(POWERS)).T).reshape(len(beliefs), 2, 1, *shape[3:])
        return rises * LOGIT_DEVIATION / np.sqrt(np.maximum(squares - means**2, 1e-5))

    @cached_property
    def _second_moments(self) -> np.ndarray:
        curves = self.error_curves.reshape(-1, len(POWERS))
        squares = (curves[:, :, None] * curves[:, None, :]).reshape(len(curves), -1)
        return np.ascontiguousarray((squares + self.error_variances.reshape(squares.shape)).T)

    @cached_property
    def risk_after_jump(self) -> np.ndarray:
        """The risk of an outage on a link drawn anew, [starved, focus, rate]."""
        return np.tensordot(self.model.prior.ravel(), self.risks, 1)

    @cached_property
    def worth(self) -> np.ndarray:
        """The most that each channel can deliver in a cycle, as a reward."""
        return ((1 - self.risks[:, 0]) * self.gains).max(axis=(1, 2))

    @cached_property
    def gains(self) -> np.ndarray:
        """The reward for a decoded block, [focus, rate]."""
        rules, levels = self.rules, np.arange(self.rules.max_focus + 1)[:, None]
        return (rules.net_rate(np.array(rules.rates), levels) / rules.reward_scale).astype(np.float32)
