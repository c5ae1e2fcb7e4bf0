"""FiberWDM-v0 in PettingZoo's parallel form, with an agent for each lightpath."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from cds_gym._support.checks import one_of
from cds_gym.wdm.env.loop import spaces
from cds_gym.wdm.env.single import FiberWDMEnv

try:
    from pettingzoo import ParallelEnv
except ImportError as error:
    raise ImportError("parallel_env needs PettingZoo: pip install 'cds-gym[multiagent]'") from error


class FiberWDMParallelEnv(ParallelEnv):
    """Each agent sees and commands its own lightpath. `state()` is the whole observation.

    With `rewards="own"` an agent is paid what its lightpath earns, and with "team" the mean of all. Each
    `info` is the whole network's.
    """

    metadata = {**FiberWDMEnv.metadata, "name": "fiber_wdm_v0"}  # noqa: RUF012

    def __init__(self, rewards: str = "own", **settings: Any) -> None:
        one_of("rewards", rewards, ("own", "team"))
        self.env, self._team = FiberWDMEnv(**settings), rewards == "team"
        self.rules, self.render_mode = self.env.rules, self.env.render_mode
        self.possible_agents = [f"lightpath_{index}" for index in range(self.rules.count)]
        self.agents: list[str] = []
        own = {agent: spaces(self.rules, 1) for agent in self.possible_agents}
        self.observation_spaces = {agent: pair[0] for agent, pair in own.items()}
        self.action_spaces = {agent: pair[1] for agent, pair in own.items()}
        self.state_space = self.env.observation_space
        self._observation: np.ndarray | None = None

    def observation_space(self, agent: str) -> gym.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gym.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        """There are no options. PettingZoo's own test passes some, so they are let through."""
        self._observation, info = self.env.reset(seed=seed)
        self.agents = list(self.possible_agents)
        return self._each(self.rules.by_lightpath(self.state())), {agent: dict(info) for agent in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        if not self.agents:
            raise gym.error.ResetNeeded("call reset() before step(), and again when an episode is truncated")
        if odd := actions.keys() ^ self.action_spaces.keys():
            raise ValueError(f"actions must hold one for each agent and no other; see {min(odd, key=str)!r}")
        parts = [np.ravel(actions[agent]) for agent in self.agents]
        if any(len(part) != self.rules.commands for part in parts):
            raise ValueError(f"each agent's action must lie in {self.action_spaces[self.agents[0]]}")
        self._observation, reward, _, truncated, info = self.env.step(np.concatenate(parts))
        count = len(self.agents)
        if truncated:
            self.agents = []
        return (
            self._each(self.rules.by_lightpath(self.state())),
            self._each([reward] * count if self._team else self.env.lightpath_rewards().tolist()),
            self._each([False] * count),
            self._each([truncated] * count),
            self._each(dict(info) for _ in range(count)),
        )

    def _each(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.possible_agents, values, strict=True))

    def state(self) -> np.ndarray:
        if self._observation is None:
            raise gym.error.ResetNeeded("call reset() before state()")
        return self._observation.copy()

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()
