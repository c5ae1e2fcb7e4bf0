"""Turn measurements into an environment. This writes a made-up lab file first: use your own instead."""

import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd

import cds_gym  # noqa: F401
from cds_gym.spec import HOLD, RAISE_FOCUS


def measure(rate: int, rng: np.random.Generator) -> pd.DataFrame:
    """A valve's three positions, read by a flow meter that lags more as it is read faster."""
    position = rng.integers(3, size=50_000)
    flow = position + rate / 100 * np.roll(position, 1) + rng.normal(scale=0.08, size=len(position))
    names = np.array(["closed", "half", "open"])
    return pd.DataFrame({"rate (Hz)": rate, "situation": names[position], "observed": flow.round(4)})


with tempfile.TemporaryDirectory() as folder:
    path, rng = Path(folder, "valve.csv"), np.random.default_rng(0)
    pd.concat(measure(rate, rng) for rate in (10, 20, 40)).to_csv(path, index=False)
    # Train agents on split="train", the default, and score them on split="test".
    env = gym.make("NGNLE-v0", recording=path, split="test", render_mode="ansi")

env.reset(seed=0)
for action in (HOLD, HOLD + 1, HOLD + 1, RAISE_FOCUS, HOLD):
    env.step(action)
    print(env.render())
