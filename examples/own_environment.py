"""An environment of your own, with `Box` actions and its own `info`. From this folder:

cds-gym compare own_environment:PowerAllocation-v0 --steps 30000
"""

from typing import Any

import gymnasium as gym
import numpy as np

from cds_gym.task import Quantity, Task

CARRIERS, SLOTS, PRICE = 4, 64, 2.0  # a watt costs as much as PRICE bits earn
RATE = Quantity("rate", unit="bit/s/Hz", better="higher", format=".2f")
POWER = Quantity("power", "power per carrier", "W", better="lower", format=".2f")


class PowerAllocationEnv(gym.Env):
    """Set the power of each fading carrier from a noisy reading of its gain. The reward is rate less cost."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (CARRIERS,))  # log10 of each gain
    action_space = gym.spaces.Box(0, 1, (CARRIERS,))  # watts
    task = Task(columns=(RATE, POWER), traces=(RATE, POWER), change=Quantity("faded", "fade"), step="slot")

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        rng, self.slot = self.np_random, 0
        self.fades = rng.random(SLOTS + 1) < 0.1
        self.gains = rng.exponential(5, (SLOTS + 2, CARRIERS))[self.fades.cumsum()]
        self.readings = (np.log10(self.gains) + rng.normal(0, 0.1, self.gains.shape)).astype(np.float32)
        return self.readings[0], {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        power = np.clip(action, 0, 1)
        rate = np.log2(1 + power * self.gains[self.slot]).sum()
        info = {"rate": rate, "power": power, "faded": self.fades[self.slot]}
        self.slot += 1
        return self.readings[self.slot], float(rate - PRICE * power.sum()), False, self.slot == SLOTS, info

    def oracle_plan(self) -> dict[str, np.ndarray]:
        """Water-filling on the true gains. Like `oracle_return`, it is optional."""
        gains = self.gains[:SLOTS]
        power = np.clip(1 / (PRICE * np.log(2)) - 1 / gains, 0, 1)
        rate = np.log2(1 + power * gains).sum(axis=1)
        return {"rate": rate, "power": power, "reward": rate - PRICE * power.sum(axis=1)}

    def oracle_return(self) -> float:
        return float(self.oracle_plan()["reward"].sum())


gym.register("PowerAllocation-v0", PowerAllocationEnv)
