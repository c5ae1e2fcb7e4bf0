"""The rate-and-focus problem as a native Gymnasium vector environment."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from cds_gym._support.checks import whole
from cds_gym._support.threads import thread_map
from cds_gym._support.vector import NativeVectorEnv
from cds_gym.control import hidden_link
from cds_gym.control.env import EpisodeView
from cds_gym.control.loop import Loop
from cds_gym.control.options import Options

MAX_ENVS = 1_000_000
MAX_HELD_FRAMES = 4_000_000  # each loop keeps its last block, except at `table` fidelity: about 4.5 GB


class ControlVectorEnv(NativeVectorEnv):
    """Many `ControlEnv`s in one compiled loop.

    Each option of `reset` that sets the hidden link is one number for all, or a number for each environment.
    """

    Options: ClassVar[type[Options]]

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: None = None,
        max_episode_steps: int | None = None,
        **settings: Any,
    ) -> None:
        setup, fidelity = self.Options.read(settings)
        most = MAX_ENVS if fidelity == "table" else MAX_HELD_FRAMES // setup.rules.frames
        self._loop = Loop(setup, fidelity, whole("num_envs", num_envs, 1, most), max_episode_steps)
        self.setup, self.rules, self._option_names = setup, setup.rules, hidden_link.names(setup)
        super().__init__(self._loop, autoreset_mode, render_mode)

    def _rewind(self, rows: np.ndarray, seeds: Sequence[int | None], options: Mapping[str, Any]) -> None:
        for row, chosen in zip(rows.tolist(), self._chosen_links(options, rows), strict=True):
            self._loop.rewind(row, seeds[row], chosen)

    def _chosen_links(self, options: Mapping[str, Any], rows: np.ndarray) -> list[dict[str, Any] | None]:
        links = {name: np.asarray(values) for name, values in options.items() if name != "reset_mask"}
        if not links:
            return [None] * len(rows)
        for name, values in links.items():
            if values.shape not in ((), (self.num_envs,)):
                raise ValueError(
                    f"the option {name} must be one number or {self.num_envs}, not {values.shape}"
                )
        columns = (np.broadcast_to(values, self.num_envs)[rows].tolist() for values in links.values())
        each = (dict(zip(links, values, strict=True)) for values in zip(*columns, strict=True))
        return [hidden_link.as_chosen(self.setup, link) for link in each]

    def _checked(self, actions: Any) -> np.ndarray:
        actions = self.rules.commands(actions) if self.rules.action_type == "box" else np.asarray(actions)
        if actions.shape != (self.num_envs,) or actions.dtype.kind not in "iu":
            raise ValueError(f"actions must be in {self.action_space}, not {actions.dtype} {actions.shape}")
        return np.ascontiguousarray(actions, np.int64)

    def view(self, index: int) -> EpisodeView:
        """One environment's spaces, rules, references and hidden link."""
        return EpisodeView(self._loop, whole("index", index, 0, self.num_envs - 1))

    def causal_returns(self) -> np.ndarray:
        """Each environment's `causal_return()`."""
        return np.array(thread_map(lambda row: self.view(row).causal_return(), range(self.num_envs)))

    def hidden_links(self) -> dict[str, np.ndarray]:
        """Each environment's `hidden_link()`, as arrays."""
        if self._observations is None:
            raise gym.error.ResetNeeded("call reset() before hidden_links()")
        return hidden_link.read(self.setup, self._loop.states)
