"""A run's steps and scalars, which are sent on as they come so that its curves can be watched."""

import time
from collections import defaultdict, deque
from dataclasses import dataclass

import numpy as np

from cds_experiments.runner.workers import Tell

POINTS = 100  # of the training return, over the budget
NEWS_SECONDS = 0.5
Scalars = dict[str, list[tuple[int, float]]]  # for each tag, steps and values


@dataclass(frozen=True)
class News:
    """What a run has done since it last told. A run that is repeated starts again with `first`."""

    first: bool
    steps: int
    scalars: Scalars


class TrainingLog:
    """Counts a run's steps, and logs its training return under Stable-Baselines3's tags."""

    def __init__(self, budget: int = 0, tell: Tell = lambda news: None) -> None:
        self.steps, self.env_seconds = 0, 0.0
        self.scalars: Scalars = defaultdict(list)
        self.episodes: deque[tuple[float, int]] = deque(maxlen=100)  # the latest returns and lengths
        self._tell = tell
        self._held: dict[str, float] = {}
        self._unsent: Scalars = defaultdict(list)
        self._gap = self._next_point = max(budget // POINTS, 1) if budget else 1000
        self._began = self._told = time.perf_counter()
        tell(News(True, 0, {}))

    def count(self, steps: int, began: float | None = None) -> None:
        """Count steps, on which an environment has worked since the time `began`."""
        now = time.perf_counter()
        while steps and self._held:
            self.add(*self._held.popitem())
        self.steps += steps
        self.env_seconds += 0.0 if began is None else now - began
        if self.steps >= self._next_point:
            self._next_point = (self.steps // self._gap + 1) * self._gap
            self.add("time/fps", self.steps / (now - self._began))
            if self.episodes:
                mean_return, mean_length = np.mean(self.episodes, axis=0)
                self.add("rollout/ep_rew_mean", mean_return)
                self.add("rollout/ep_len_mean", mean_length)
        if now - self._told > NEWS_SECONDS:
            self.send()

    def add(self, tag: str, value: float, step: int | None = None) -> None:
        """Log a scalar, by default at the present step."""
        for scalars in (self.scalars, self._unsent):
            scalars[tag].append((self.steps if step is None else step, float(value)))

    def hold(self, scalars: dict[str, float]) -> None:
        """Log these at the present step once another step follows. Otherwise final scores replace them."""
        self._held = scalars

    def send(self) -> None:
        """Tell what is new."""
        self._tell(News(False, self.steps, dict(self._unsent)))
        self._unsent, self._told = defaultdict(list), time.perf_counter()
