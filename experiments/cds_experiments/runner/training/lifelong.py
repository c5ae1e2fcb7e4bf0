"""Lifelong runs: the scored episodes are played in a row, and are all that the agent has to learn from."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

from cds_agents.adapters import ProtocolAgent
from cds_agents.agent import Agent
from cds_agents.training import Training
from cds_experiments.runner.flattening import info_numbers
from cds_experiments.runner.rollout import MAX_EPISODE_STEPS, Rollout, stacked

_ONE_ONLY = "a lifelong run has one live environment, so an agent cannot {}"


class _Ended(BaseException):
    """The last episode is over. It stops `learn`, whatever that catches."""


class LiveEnv(gym.Wrapper):
    """Plays the episodes of `seeds` and keeps them. None can be skipped: `reset` within one changes nothing.

    It also stands in for a `Trainer`'s source of environments.
    """

    def __init__(self, env: gym.Env, seeds: Sequence[int]) -> None:
        super().__init__(env)
        self.rollouts: list[Rollout] = []
        self._seeds = seeds
        self._observation: Any = env.reset(seed=0)[0]
        self._steps: list[tuple[float, dict[str, Any]]] | None = None  # of the episode under way

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        if self._steps is None and len(self.rollouts) < len(self._seeds):
            self._observation, self._steps = self.env.reset(seed=self._seeds[len(self.rollouts)])[0], []
        return self._observation, {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict]:
        if len(self.rollouts) == len(self._seeds):
            raise _Ended
        if self._steps is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        self._observation, reward, terminated, truncated, info = self.env.step(action)
        self._steps.append((float(reward), info_numbers(info, batch=False)))
        if terminated or truncated:
            rewards, infos = zip(*self._steps, strict=True)
            running = np.ones((len(rewards), 1), bool)
            self.rollouts.append(Rollout(running, np.c_[list(rewards)], stacked(list(infos), 1), {}, {}, 0))
            self._steps = None
        return self._observation, reward, terminated, truncated, {}

    def close(self) -> None:
        """The environment outlives an agent's use of it."""

    def make(self, split: str) -> gym.Env:
        """This very environment."""
        if split != "train":
            raise ValueError(_ONE_ONLY.format("validate"))
        return self

    def make_batch(self, split: str, count: int, mode: AutoresetMode) -> VectorEnv:
        """This very environment, as a batch of one."""
        if count != 1:
            raise ValueError(_ONE_ONLY.format(f"train on {count} at once"))
        return SyncVectorEnv([lambda: self.make(split)], autoreset_mode=mode)


def live(agent: Agent, training: Training, steps: int) -> None:
    """Let `agent` learn through `observe` if it has one, or else through `learn`, until the episodes end."""
    kind = type(agent.inner if isinstance(agent, ProtocolAgent) else agent)
    with suppress(_Ended):
        if getattr(kind, "observe", Agent.observe) is Agent.observe:
            agent.learn(training, steps)
        while True:
            training.play(agent, MAX_EPISODE_STEPS)
