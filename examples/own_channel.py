"""Put your own channel in NGNLE-v0: at once at `symbol` fidelity, and at `table` after one calibration."""

import gymnasium as gym
import numpy as np

import cds_gym
from cds_gym.spec import HOLD


def echo(sent: np.ndarray, memory: float, noise: float, rng: np.random.Generator) -> np.ndarray:
    """On-off keying with an echo, a square-law detector and Laplace noise. `sent` is [frames, time]."""
    field = sent.astype(float)
    field[:, 1:] += 0.2 * memory * sent[:, :-1]
    return field**2 + rng.laplace(scale=noise**0.5, size=sent.shape)


# Few rates, short blocks and a channel that never drifts shorten the calibration. Its table is kept.
settings = {"channel": echo, "situations": 2, "nominal_noise": 0.01, "scenario": "paper", "frames": 64}
settings["rates"] = [95, 100]


def hold_the_rate(fidelity: str) -> None:
    env = gym.make("NGNLE-v0", fidelity=fidelity, **settings)
    env.reset(seed=0)
    errors = [env.step(HOLD)[4]["ber"] for _ in range(50)]
    print(f"{fidelity}: mean error rate {np.mean(errors):.1e}")


hold_the_rate("symbol")
cds_gym.calibrate("NGNLE-v0", **settings)
hold_the_rate("table")
