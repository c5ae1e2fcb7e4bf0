"""A small network from a task's features to a preference for each choice.

It is updated after every task on a few dozen cases, where a framework's overhead would be most of the time.
"""

from itertools import pairwise

import numpy as np


def softmax(scores: np.ndarray) -> np.ndarray:
    """Probabilities along the last axis. A score of minus infinity gets none."""
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


class Perceptron:
    """Two hidden layers of rectified units, trained by AdamW, with a running average of weights to act on."""

    def __init__(self, inputs: int, hidden: int, outputs: int, rng: np.random.Generator) -> None:
        self._shapes = list(pairwise((inputs, hidden, hidden, outputs)))
        size = sum((rows + 1) * columns for rows, columns in self._shapes)
        self.state = np.zeros((4, size), np.float32)  # weights, their average, and Adam's two moments
        self.updates = 0
        for weights, _ in self._layers(self.state[0])[:-1]:
            weights[:] = rng.normal(0, np.sqrt(2 / len(weights)), weights.shape)
        self.state[1] = self.state[0]

    def _layers(self, flat: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        layers, start = [], 0
        for rows, columns in self._shapes:
            block = flat[start : start + (rows + 1) * columns].reshape(rows + 1, columns)
            layers.append((block[:-1], block[-1]))
            start += block.size
        return layers

    @staticmethod
    def _forward(layers: list[tuple[np.ndarray, np.ndarray]], features: np.ndarray) -> list[np.ndarray]:
        values = [features]
        for weights, bias in layers[:-1]:
            values.append(np.maximum(values[-1] @ weights + bias, 0))
        return [*values, values[-1] @ layers[-1][0] + layers[-1][1]]

    def scores(self, features: np.ndarray) -> np.ndarray:
        """The preferences, as logits [cases, choices]."""
        return self._forward(self._layers(self.state[1]), features)[-1]

    def gradient(self, features: np.ndarray, targets: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Of the mean cross-entropy with `targets`, among each case's `known` choices alone."""
        layers, gradient = self._layers(self.state[0]), np.empty_like(self.state[0])
        *values, scores = self._forward(layers, features)
        error = (softmax(np.where(known, scores, -np.inf)) - targets) / len(features)
        for depth, (by_weight, by_bias) in reversed(list(enumerate(self._layers(gradient)))):
            np.matmul(values[depth].T, error, out=by_weight)
            error.sum(axis=0, out=by_bias)
            if depth:
                error = (error @ layers[depth][0].T) * (values[depth] > 0)
        return gradient

    def descend(self, gradient: np.ndarray, learning_rate: float, weight_decay: float, memory: float) -> None:
        """One step of AdamW. The average that acts spans about `memory` steps."""
        weights, average, first, second = self.state
        self.updates += 1
        gradient += 1e-12  # keeps the moments of idle units from decaying into slow subnormal numbers
        first += 0.1 * (gradient - first)
        second += 0.01 * (gradient * gradient - second)
        rate = learning_rate * (1 - 0.99**self.updates) ** 0.5 / (1 - 0.9**self.updates)
        weights *= 1 - learning_rate * weight_decay
        weights -= rate * first / (np.sqrt(second) + 1e-6)
        average += (weights - average) / min(memory, 1 + self.updates / 8)
