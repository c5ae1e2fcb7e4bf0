"""Put your own receiver in an environment: here a linear equaliser, followed by the nearest class mean."""

from collections.abc import Mapping

import gymnasium as gym
import numpy as np
from scipy.special import softmax

import cds_gym  # noqa: F401
from cds_gym.perception import Perceptor
from cds_gym.spec import HOLD, RAISE_FOCUS


class Equaliser(Perceptor):
    """Least squares from the present sample and `focus` earlier ones to the situation's mean."""

    def _inputs(self, samples: np.ndarray) -> np.ndarray:
        padded = np.pad(samples, ((0, 0), (self.focus, 0), (0, 0)))
        lags = [padded[:, start : start + samples.shape[1]] for start in range(self.focus + 1)]
        return np.concatenate([*lags, np.ones_like(samples[..., :1])], axis=-1, dtype=float)

    def _forget(self) -> None:
        self.products_ = np.zeros(())

    def _learn(self, samples: np.ndarray, labels: np.ndarray) -> None:
        rows = np.concatenate([self._inputs(samples), self.means_[labels]], axis=-1).reshape(labels.size, -1)
        self.products_ = self.products_ + rows.T @ rows
        self._solve()

    def _solve(self) -> None:
        products, inputs = self.products_, len(self.products_) - self.layout_.axes
        self.taps_ = np.linalg.lstsq(products[:inputs, :inputs], products[:inputs, inputs:])[0]
        residual = products[inputs:, inputs:] - products[inputs:, :inputs] @ self.taps_
        self.variance_ = max(residual.diagonal().mean() / self.counts_.sum(), 1e-30)

    def _posteriors(self, samples: np.ndarray) -> np.ndarray:
        estimates = self._inputs(samples) @ self.taps_
        distances = ((estimates[:, :, None] - self.means_) ** 2).sum(axis=-1)
        return softmax(-distances / (2 * self.variance_), axis=-1)

    def _state(self) -> dict[str, np.ndarray]:
        return {"products": self.products_}

    def _restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.products_ = arrays["products"]
        self._solve()


# For fidelity="table", first run cds_gym.calibrate("NGNLE-v0", ...) with the same settings.
env = gym.make("NGNLE-v0", preset="jaeger-haas", scenario="paper", perceptor=Equaliser, fidelity="symbol")
env.reset(seed=0)
for action in (HOLD, RAISE_FOCUS, RAISE_FOCUS):
    info = env.step(action)[4]
    print(f"focus {info['focus']}: error rate {info['ber']:.1e}")
