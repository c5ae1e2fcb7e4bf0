"""The environments that an agent trains on: counted, on their own seeds, and leading to nothing hidden."""

import copy
import time
from collections.abc import Callable, Iterable
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from cds_experiments.runner.training.log import TrainingLog


def hidden(method: Callable[..., Any]) -> Callable[..., Any]:
    """A function that calls `method`, with no attribute that leads to the method's object."""
    return lambda *arguments, **keywords: method(*arguments, **keywords)


class CountedEnv(gym.Wrapper):
    """Hides `info`, logs steps and episodes, and stays on its own seed whatever `reset` is given."""

    def __init__(self, env: gym.Env, log: TrainingLog, seed: int) -> None:
        super().__init__(env)
        self._log, self._total, self._length = log, 0.0, 0
        self._seed: int | None = seed
        env.action_space.seed(seed)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        _refuse(options)
        began = time.perf_counter()
        observation, _ = self.env.reset(seed=self._seed)
        self._seed, self._total, self._length = None, 0.0, 0
        self._log.count(0, began)
        return observation, {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict]:
        began = time.perf_counter()
        observation, reward, terminated, truncated, _ = self.env.step(action)
        self._total, self._length = self._total + float(reward), self._length + 1
        if terminated or truncated:
            self._log.episodes.append((self._total, self._length))
        self._log.count(1, began)
        return observation, reward, terminated, truncated, {}


class CountedBatch(VectorWrapper):
    """The same for a batch. Of `info` it keeps only the last observations of episodes."""

    def __init__(self, envs: VectorEnv, log: TrainingLog, seeds: list[int]) -> None:
        super().__init__(envs)
        self._log = log
        self._seeds: Any = seeds
        self._same_step = envs.metadata["autoreset_mode"] == AutoresetMode.SAME_STEP
        envs.action_space.seed(seeds[0])

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict]:
        _refuse(options)
        observations, _ = self.env.reset(seed=self._seeds)
        self._seeds, self._stepping = None, np.ones(self.num_envs, bool)
        self._totals, self._lengths = np.zeros(self.num_envs), np.zeros(self.num_envs, int)
        return observations, {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict]:
        began = time.perf_counter()
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        steps, ended = int(np.count_nonzero(self._stepping)), terminated | truncated
        self._totals += rewards
        self._lengths += self._stepping
        if ended.any():
            self._log.episodes.extend(zip(self._totals[ended], self._lengths[ended], strict=True))
            self._totals[ended], self._lengths[ended] = 0, 0
        if not self._same_step:  # the next step of these only resets them
            self._stepping = ~ended
        self._log.count(steps, began)
        kept = {key: info[key] for key in ("final_obs", "_final_obs") if key in info}
        return observations, rewards, terminated, truncated, kept


def _refuse(options: Any) -> None:
    if options:
        raise ValueError(f"a training environment's reset takes no options, not {options!r}")


class _Sealed:
    """Stands in for an environment. `unwrapped` ends here, with the spaces and the public rules."""

    def __init__(self, env: Any, public: Iterable[str]) -> None:
        vars(self).update(
            {name: getattr(env, name) for name in public}, rules=getattr(env.unwrapped, "rules", None)
        )
        vars(self).update(reset=hidden(env.reset), step=hidden(env.step), close=hidden(env.close))

    def __deepcopy__(self, memo: dict) -> Self:
        """An agent that keeps its environment can be copied, but the copy is no simulator to plan on."""
        twin = copy.copy(self)
        vars(twin).update(reset=_not_a_simulator, step=_not_a_simulator, close=lambda: None)
        return twin


def _not_a_simulator(*_: Any, **__: Any) -> None:
    raise ValueError("a copy of a training environment cannot be played: take another from `training`")


class SealedEnv(_Sealed, gym.Env):
    def __init__(self, env: CountedEnv) -> None:
        super().__init__(env, ("observation_space", "action_space"))


class SealedBatch(_Sealed, VectorEnv):
    def __init__(self, envs: CountedBatch) -> None:
        spaces = [f"{single}{kind}_space" for single in ("", "single_") for kind in ("observation", "action")]
        super().__init__(envs, ("num_envs", *spaces))
        self.metadata = {"autoreset_mode": envs.metadata["autoreset_mode"], "render_modes": []}
