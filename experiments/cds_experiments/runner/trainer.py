"""The runner's side of `cds_agents.training.Training`."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from cds_agents.adapters import ProtocolAgent
from cds_agents.agent import Agent
from cds_experiments.runner.environments import RUN_SEEDS, EnvSource, run_seeds
from cds_experiments.runner.rollout import Player, Solo
from cds_gym._support.checks import whole

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv


def curve_steps(budget: int) -> list[int]:
    """Where a learning curve has points before its last: at 1, 3, 10, 30 … times a power of ten."""
    points = [lead * 10**power for power in range(1, 11) for lead in (1, 3)]
    return [point for point in points if min(1000, budget / 30) <= point < 0.9 * budget]


class Trainer:
    """Hands an agent environments on the training seeds of run `seed`, and counts its steps.

    `on_point` is called at the first checkpoint after each of `points`, to score `agent`.
    """

    def __init__(
        self,
        source: EnvSource,
        seed: int = 0,
        agent: Agent | None = None,
        points: list[int] | None = None,
        on_point: Callable[[], None] = lambda: None,
    ) -> None:
        self.source, self.seed = source, seed
        self.steps = 0
        self.env_seconds = 0.0
        self.records: dict[str, list[tuple[int, float]]] = defaultdict(list)
        self._agent, self._points, self._on_point = agent, list(points or ()), on_point
        self._unused_seeds = run_seeds("train", seed)
        self._validator: Player | None = None
        self._playing: tuple[Solo, np.ndarray, Any, np.ndarray] | None = None

    def make_env(self) -> gym.Env:
        return _CountedEnv(self.source.make("train"), self, self._take_seeds(1)[0])

    def make_vec(self, count: int) -> "VecEnv":
        from cds_gym.sb3 import SB3VecEnv

        envs = self.source.make_batch("train", count, AutoresetMode.SAME_STEP)
        return SB3VecEnv(_CountedBatch(envs, self, self._take_seeds(count)), keep_info=False)

    def play(self, agent: Agent, steps: int) -> None:
        agent = self._as_agent(agent)
        if self._playing is None:
            solo = Solo(self.make_env())
            self._playing = solo, solo.reset()[0], None, np.ones(1, bool)
        solo, observations, state, starts = self._playing
        end = self.steps + steps
        while self.steps < end:
            own = agent is self._agent and self._points
            pause = min(end, self._points[0]) if own else end
            with solo.serving(agent):
                while self.steps < pause:
                    actions, state = agent.predict(observations, state, starts)
                    observations, rewards, terminated, truncated, _ = solo.step(actions)
                    starts = terminated | truncated
                    agent.observe(rewards, observations, starts)
                    if starts[0]:
                        observations, _ = solo.reset()
            if own:
                self.checkpoint()
        self._playing = solo, observations, state, starts

    def validate(self, agent: Agent, episodes: int) -> float:
        self._validator = self._validator or Player(self.source, "validation")
        seeds = run_seeds("selection", self.seed)[: whole("validation episodes", episodes, 1, RUN_SEEDS)]
        total = 0.0
        for rollout in self._validator.play(self._as_agent(agent), seeds):
            self.steps += int(rollout.running.sum())
            total += float(rollout.returns.sum())
        return total / episodes

    def checkpoint(self) -> None:
        if self._points and self.steps >= self._points[0]:
            self._points = [point for point in self._points if point > self.steps]
            self._on_point()

    def record(self, tag: str, value: float) -> None:
        self.records[tag].append((self.steps, float(value)))

    def _as_agent(self, agent: Any) -> Agent:
        """An object that only follows the protocol passes itself, not the `Agent` around it."""
        return self._agent if isinstance(self._agent, ProtocolAgent) and agent is self._agent.inner else agent

    def _take_seeds(self, count: int) -> list[int]:
        whole("the number of further training environments", count, 1, len(self._unused_seeds))
        taken, self._unused_seeds = self._unused_seeds[:count], self._unused_seeds[count:]
        return list(taken)


class _CountedEnv(gym.Wrapper):
    """Hides `info`, counts steps and time, and stays on its own seed whatever `reset` is given."""

    def __init__(self, env: gym.Env, trainer: Trainer, seed: int) -> None:
        super().__init__(env)
        self._trainer = trainer
        self._seed: int | None = seed
        env.action_space.seed(seed)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        began = time.perf_counter()
        observation, _ = self.env.reset(seed=self._seed)
        self._seed = None
        self._trainer.env_seconds += time.perf_counter() - began
        return observation, {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict]:
        began = time.perf_counter()
        observation, reward, terminated, truncated, _ = self.env.step(action)
        self._trainer.env_seconds += time.perf_counter() - began
        self._trainer.steps += 1
        return observation, reward, terminated, truncated, {}


class _CountedBatch(VectorWrapper):
    """The same for a batch. Of `info` it keeps only the last observations of episodes."""

    def __init__(self, envs: VectorEnv, trainer: Trainer, seeds: list[int]) -> None:
        super().__init__(envs)
        self._trainer = trainer
        self._seeds: Any = seeds

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict]:
        observations, _ = self.env.reset(seed=self._seeds)
        self._seeds = None
        return observations, {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict]:
        began = time.perf_counter()
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        self._trainer.env_seconds += time.perf_counter() - began
        self._trainer.steps += self.num_envs
        return observations, rewards, terminated, truncated, {"final_obs": info.get("final_obs")}
