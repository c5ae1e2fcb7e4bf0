"""Whole episodes played by an agent, which is left as it was."""

import copy
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from cds_agents.agent import Agent
from cds_experiments.runner.environments import EnvSource
from cds_experiments.runner.flattening import info_numbers
from cds_experiments.runner.training.envs import hidden
from cds_gym.task import EvaluatesPast

SIDE_BY_SIDE = {True: 256, False: 32}  # episodes at once, by whether the environment is natively batched
MAX_EPISODE_STEPS = 50_000
TOO_LONG = f"an episode did not end in {MAX_EPISODE_STEPS:,} steps; shorten it, or set max_episode_steps"


@dataclass(frozen=True)
class Rollout:
    """Episodes played side by side. Arrays are [step, episode], and count only where `running`."""

    running: np.ndarray
    rewards: np.ndarray
    info: dict[str, np.ndarray]
    trace: dict[str, np.ndarray]  # from the agent's `trace`, if it has one and was asked
    counters: dict[str, float]  # the growth of the agent's counters, for each episode
    decision_seconds: float  # the mean time of a `predict` and its `observe`

    @property
    def returns(self) -> np.ndarray:
        """Each episode's summed reward."""
        return self.rewards.sum(axis=0, where=self.running)


class Solo:
    """One environment as a batch of one, at a fraction of `SyncVectorEnv`'s cost. It never resets itself."""

    def __init__(self, env: gym.Env) -> None:
        self.env = env

    def reset(self, seed: Sequence[int | None] = (None,)) -> tuple[np.ndarray, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed[0])
        return np.asarray(observation)[None], info

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict]:
        observation, reward, terminated, truncated, info = self.env.step(actions[0])
        flags = np.array([terminated]), np.array([truncated])
        return np.asarray(observation)[None], np.array([reward], float), *flags, info

    @contextmanager
    def serving(self, agent: Agent) -> Iterator[None]:
        """Lend `agent` the environment's offline evaluation, if it has one."""
        env = self.env.unwrapped
        agent.evaluate_past = hidden(env.evaluate_past) if isinstance(env, EvaluatesPast) else None
        try:
            yield
        finally:
            agent.evaluate_past = None


class Player:
    """Plays episodes of one split, and keeps its environments for the next call."""

    def __init__(self, source: EnvSource, split: str) -> None:
        self.source, self.split = source, split
        self.solo = Solo(source.make(split))
        self._batches: dict[int, gym.vector.VectorEnv] = {}

    def play(self, agent: Agent, seeds: Sequence[int]) -> Iterator[Rollout]:
        """The episodes of `seeds`, in order: side by side if the agent is batched, otherwise one by one."""
        if not agent.batched:
            yield from (self.play_alone(agent, seed) for seed in seeds)
            return
        width = SIDE_BY_SIDE[self.source.native]
        for first in range(0, len(seeds), width):
            group = list(seeds[first : first + width])
            if len(group) not in self._batches:
                self._batches[len(group)] = self.source.make_batch(
                    self.split, len(group), AutoresetMode.NEXT_STEP
                )
            yield play_together(copy.copy(agent), self._batches[len(group)], group, traced=False)

    def play_alone(self, agent: Agent, seed: int, traced: bool = False) -> Rollout:
        """One episode. What the agent learns in it is thrown away."""
        agent = copy.copy(agent) if agent.batched else copy.deepcopy(agent)
        with self.solo.serving(agent):
            return play_together(agent, self.solo, [seed], traced)


def play_together(agent: Agent, envs: Any, seeds: list[int], traced: bool) -> Rollout:
    """An episode from each seed, on a `Solo` or a batch with next-step autoreset."""
    trace = getattr(agent, "trace", None) if traced else None
    counted = dict(agent.counters())
    observations, _ = envs.reset(seed=seeds)
    starts = running = np.ones(len(seeds), bool)
    rows: list[tuple[np.ndarray, np.ndarray]] = []
    state, seconds, infos, traces = None, 0.0, [], []
    while running.any():
        if len(rows) == MAX_EPISODE_STEPS:
            raise ValueError(TOO_LONG)
        began = time.perf_counter()
        actions, state = agent.predict(observations, state, starts)
        seconds += time.perf_counter() - began
        if trace:
            traces.append(info_numbers(trace(state)))
        observations, rewards, terminated, truncated, info = envs.step(actions)
        starts = terminated | truncated
        if not agent.batched:
            began = time.perf_counter()
            agent.observe(rewards, observations, starts)
            seconds += time.perf_counter() - began
        rows.append((running, rewards))
        infos.append(info_numbers(info, batch=not isinstance(envs, Solo), extremes=traced))
        running = running & ~starts
    counters = {name: (total - counted.get(name, 0)) / len(seeds) for name, total in agent.counters().items()}
    masks, all_rewards = zip(*rows, strict=True)
    if not np.isfinite(all_rewards).all():
        raise ValueError("the environment gave a reward that is NaN or infinite")
    columns = stacked(infos, len(seeds)), stacked(traces, len(seeds))
    return Rollout(np.array(masks), np.array(all_rewards, float), *columns, counters, seconds / len(rows))


def stacked(steps: list[dict[str, Any]], episodes: int) -> dict[str, np.ndarray]:
    """Each entry as [step, episode], with NaN in the steps that lack it."""
    columns = {}
    for key, blank in {key: value for step in steps for key, value in step.items()}.items():
        blank = blank * np.nan
        columns[key] = np.array([step.get(key, blank) for step in steps]).reshape(len(steps), episodes)
    return columns
