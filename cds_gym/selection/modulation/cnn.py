"""A small convolutional classifier of raw frames."""

from typing import Self

import numpy as np
import torch
from torch import nn

BATCH = 32


class ConvolutionalClassifier:
    """Two convolutions and an average over time, with scikit-learn's `fit` and `predict`."""

    def __init__(self, width: int, updates: int, random_state: int = 0) -> None:
        self.width = width
        self.updates = updates
        self.random_state = random_state

    def fit(self, frames: np.ndarray, labels: np.ndarray) -> Self:
        """Train on complex [frames, samples] and labels from 0."""
        inputs, targets = _channels(frames), torch.as_tensor(labels)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.random_state)
            self.network_ = nn.Sequential(
                *(nn.Conv1d(inputs.shape[1], self.width, 8, stride=4), nn.ReLU()),
                *(nn.Conv1d(self.width, 2 * self.width, 3, stride=2), nn.ReLU()),
                *(nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.BatchNorm1d(2 * self.width, momentum=0.3)),
                nn.Linear(2 * self.width, int(labels.max()) + 1),
            )
            batches = torch.randint(len(inputs), (self.updates, BATCH))
        optimiser = torch.optim.Adam(self.network_.parameters(), 0.03, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, self.updates)
        for rows in batches:
            optimiser.zero_grad()
            nn.functional.cross_entropy(self.network_(inputs[rows]), targets[rows]).backward()
            optimiser.step()
            schedule.step()
        self.network_.eval()
        return self

    def predict(self, frames: np.ndarray) -> np.ndarray:
        """The likeliest label of each frame."""
        with torch.no_grad():
            return self.network_(_channels(frames)).argmax(dim=1).numpy()


def _channels(frames: np.ndarray) -> torch.Tensor:
    """Power and delayed products, which spare a small network from learning to ignore the carrier's phase."""
    now = frames[:, 8:]
    short, long = now * frames[:, 6:-2].conj(), now * frames[:, :-8].conj()
    channels = [np.abs(now) - 1, short.real - 1, 2 * short.imag, long.real, long.imag]
    return torch.from_numpy(np.stack(channels, axis=1).astype(np.float32))
