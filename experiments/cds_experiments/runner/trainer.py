"""The runner's side of `cds_agents.training.Training`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from gymnasium.envs import registration
from gymnasium.vector import AutoresetMode, VectorEnv

from cds_agents.adapters import ProtocolAgent
from cds_agents.agent import Agent
from cds_agents.training import Training
from cds_experiments.runner.environments import RUN_SEEDS, run_seeds
from cds_experiments.runner.rollout import Player, Solo
from cds_experiments.runner.training.envs import CountedBatch, CountedEnv, SealedBatch, SealedEnv
from cds_experiments.runner.training.log import TrainingLog
from cds_gym._support.checks import one_of, whole

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv

_SB3_TAGS = ("train/", "rollout/", "time/")


def curve_steps(budget: int, dense: bool = False) -> list[int]:
    """Where a learning curve has points before its last: at 1, 3, 10, 30 … times a power of ten.

    If `dense`, a budget of 50,000 or more also has one at each tenth.
    """
    points = [lead * 10**power for power in range(1, 11) for lead in (1, 3)]
    tenths = [budget * tenth // 10 for tenth in range(1, 10) if dense and budget >= 50_000]
    return sorted({*tenths, *(point for point in points if min(1000, budget / 30) <= point < 0.9 * budget)})


class Trainer:
    """Hands an agent environments on the training seeds of run `seed`, and counts its steps.

    `on_point` is called at the first checkpoint after each of `points`, to score `agent`.
    """

    def __init__(
        self,
        source: Any,  # an `EnvSource`, or a `LiveEnv`
        seed: int = 0,
        agent: Agent | None = None,
        points: list[int] | None = None,
        on_point: Callable[[], None] = lambda: None,
        log: TrainingLog | None = None,
    ) -> None:
        self.source, self.seed, self.agent, self.log = source, seed, agent, log or TrainingLog()
        self.bypassed = False  # whether the agent has made an environment of its own
        self._points, self._on_point = list(points or ()), on_point
        self._unused_seeds = run_seeds("train", seed)
        self._validator: Player | None = None
        self._playing: tuple[Solo, np.ndarray, Any, np.ndarray] | None = None
        self._serving = 0

    @property
    def steps(self) -> int:
        return self.log.steps

    @contextmanager
    def lent(self) -> Iterator[Training]:
        """This trainer's public methods and nothing that leads further, while `bypassed` is watched."""

        def served(method: Callable[..., Any]) -> Any:
            def call(*arguments: Any, **keywords: Any) -> Any:
                self._serving += 1
                try:
                    return method(*arguments, **keywords)
                finally:
                    self._serving -= 1

            return staticmethod(call)

        def noting(*arguments: Any) -> Any:
            self.bypassed |= not self._serving
            return look_up(*arguments)

        members = {
            name: served(getattr(self, name))
            for name in vars(Training)
            if not name.startswith(("_", "steps"))
        }
        look_up = registration.find_highest_version  # `gym.make` and `gym.make_vec` call it for every id
        registration.find_highest_version = noting  # type: ignore[assignment]
        try:
            yield type("Training", (), members | {"steps": property(lambda _: self.steps)})()
        finally:
            registration.find_highest_version = look_up

    def make_env(self) -> gym.Env:
        return SealedEnv(self._counted_env())

    def make_vec(self, count: int) -> "VecEnv":
        from cds_gym.sb3 import SB3VecEnv

        return SB3VecEnv(self.make_vector_env(count, AutoresetMode.SAME_STEP), keep_info=False)

    def make_vector_env(
        self, count: int, autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP
    ) -> VectorEnv:
        mode, seeds = AutoresetMode(autoreset_mode), self._take_seeds(count)
        one_of("autoreset_mode", mode.value, ("NextStep", "SameStep"))
        return SealedBatch(CountedBatch(self.source.make_batch("train", count, mode), self.log, seeds))

    def play(self, agent: Agent, steps: int) -> None:
        agent = self._as_agent(agent)
        if self._playing is None:
            solo = Solo(self._counted_env())
            self._playing = solo, solo.reset()[0], None, np.ones(1, bool)
        solo, observations, state, starts = self._playing
        end = self.steps + steps
        while self.steps < end:
            own = agent is self.agent and self._points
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
            self.log.count(int(rollout.running.sum()))
            total += float(rollout.returns.sum())
        return total / episodes

    def checkpoint(self) -> None:
        if self._points and self.steps >= self._points[0]:
            self._points = [point for point in self._points if point > self.steps]
            self._on_point()
        self.log.count(0)

    def record(self, tag: str, value: float) -> None:
        self.log.add(tag if tag.startswith(_SB3_TAGS) else f"own/{tag}", value)
        self.log.count(0)

    def _counted_env(self) -> CountedEnv:
        return CountedEnv(self.source.make("train"), self.log, self._take_seeds(1)[0])

    def _as_agent(self, agent: Any) -> Agent:
        """An object that only follows the protocol passes itself, not the `Agent` around it."""
        return self.agent if isinstance(self.agent, ProtocolAgent) and agent is self.agent.inner else agent

    def _take_seeds(self, count: int) -> list[int]:
        whole("the number of further training environments", count, 1, len(self._unused_seeds))
        taken, self._unused_seeds = self._unused_seeds[:count], self._unused_seeds[count:]
        return list(taken)
