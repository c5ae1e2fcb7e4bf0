"""FiberWDM-v0 as a Gymnasium environment."""

import hashlib
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from cds_gym._support.checks import one_of, reset_options
from cds_gym._support.drawing import RENDER_MODES
from cds_gym._support.time_limit import OwnTimeLimit
from cds_gym.wdm.env.cycle import INFO_KEYS
from cds_gym.wdm.env.loop import NetworkLoop
from cds_gym.wdm.env.options import NetworkOptions
from cds_gym.wdm.env.planner import reference_plan
from cds_gym.wdm.env.rendering import NetworkDisplay
from cds_gym.wdm.env.task import network_task


class NetworkView:
    """One episode's spaces and rules, and what no agent may see of it."""

    observation_space: gym.Space

    def __init__(self, loop: NetworkLoop, row: int) -> None:
        self._loop, self._row, self.rules = loop, row, loop.rules
        self.observation_space, self.action_space = loop.observation_space, loop.action_space

    def oracle_return(self) -> float:
        """The return of a planner that knows this episode's hidden path. It is no bound."""
        return float(self.oracle_plan()["reward"].sum())

    def oracle_plan(self) -> dict[str, np.ndarray]:
        """That planner's `MultiDiscrete` `action`, its `reward` and each key of `info`, in every cycle."""
        return reference_plan(self._loop, self._row)

    def lightpath_rewards(self) -> np.ndarray:
        """What each lightpath earned in the last step. The reward is their mean."""
        paths, rules = self._loop.paths[self._row], self.rules
        price = rules.max_price * float(self._loop.states["price_share"][self._row])
        earned = rules.earnings(paths["mode"], paths["changed"], paths["decoded"]) - price * paths["focus"]
        return np.where(np.isnan(paths["snr_db"]), 0, earned)

    def hidden_state(self) -> dict[str, np.ndarray]:
        """Each lightpath's true `snr_db` now, and the disturbances behind it. Not for agents."""
        links, paths = self._loop.links[self._row], self._loop.paths[self._row]
        state = {"snr_db": paths["snr_db"].copy()}
        if not self.rules.rate_only:
            state |= {name: paths[name].copy() for name in ("ripple_db", "fluctuation_db")}
            state["transceiver_snr_db"] = -10 * np.log10(paths["transceiver"])
            state["link_loss_db"] = links["drift_db"] + links["fault_db"]
        return state


class FiberWDMEnv(NetworkView, OwnTimeLimit, gym.Env):
    """Command the rate, focus and launch power of every lightpath in a network.

    ## Actions
    Three entries for each lightpath in turn. The first, 0 to 4, moves the rate by −2 to +2 modes. The others,
    0 to 2, lower, hold or raise the focus level, and the power by 0.5 dB. With `action_type="box"` they set
    the margin, the focus level and the power, each from −1 to 1. With `telemetry` there is only the first.

    ## A cycle
    Links drift, fail and are repaired. The Gaussian-noise model gives each lightpath's SNR from all powers.
    A lightpath decodes if that reaches what its mode needs, and reports it with an error.

    ## Observations
    The fields of `LightpathField`, for each lightpath in turn. `rules.read` turns them back into units.

    ## Reward
    The mean over the lightpaths of the delivered rate over the highest, less the episode's price for each
    focus level. A change of mode loses `switch_seconds` of delivery, and an outage costs `outage_cost`.

    ## Start and end
    `reset` runs one unscored cycle as planned, with a 3 dB margin. Episodes are truncated after `cycles`
    steps. The hidden path depends on the seed alone. docs/network.md has the details.
    """

    metadata: dict[str, Any] = {"render_modes": RENDER_MODES, "render_fps": 8}  # noqa: RUF012

    NetworkOptions = NetworkOptions
    box_settings: ClassVar = {"action_type": "box"}

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        one_of("render_mode", render_mode, (None, *RENDER_MODES))
        super().__init__(NetworkLoop(NetworkOptions.read(settings), 1), row=0)
        self.render_mode, self.episode_steps = render_mode, self.rules.cycles
        self.task = network_task(self.rules, self._loop.plant.note)
        self._display = NetworkDisplay(self.rules) if render_mode else None
        self._steps_left = 0

    def reset(
        self, *, seed: int | None = None, options: dict | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Begin the first episode of `seed`, or else the next one, or one from an assigned `np_random`."""
        reset_options(options)
        super().reset(seed=seed)
        self._loop.rewind(0, self._loop.single_seed(self, seed))
        if self._display:
            self._display.history.clear()
        observation, _, info = self._cycle(np.zeros(self.action_space.shape, self.action_space.dtype))
        self._steps_left = self.episode_steps
        return observation, info

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Run one cycle."""
        if not self._steps_left:
            raise gym.error.ResetNeeded("call reset() before step(), and again when an episode is truncated")
        observation, reward, info = self._cycle(action)
        self._steps_left -= 1
        return observation, reward, False, not self._steps_left, info

    def _cycle(self, action: Any) -> tuple[np.ndarray, float, dict[str, Any]]:
        loop = self._loop
        actions = loop.checked(action, self.action_space.shape)
        observations, results = loop.run(actions, loop.states, loop.links, loop.paths)
        *values, reward = results[0].tolist()
        info = dict(zip(INFO_KEYS, values, strict=True))
        if self._display:
            self._display.history.append(dict(info))
            if self.render_mode == "human":
                self.render()
        return observations[0], reward, info

    def fingerprint(self) -> dict[str, str]:
        """A digest of the network or the recording, however it was read."""
        tables = b"".join(table.tobytes() for table in self._loop.tables)
        return {"network": hashlib.sha256(tables).hexdigest()[:12]}

    def render(self) -> Any:
        """The spectrum of each link with its margins, and the capacity so far."""
        if self._display is None:
            gym.logger.warn("render() draws nothing unless gym.make was given a render_mode")
            return None
        if not self._display.history:
            raise gym.error.ResetNeeded("call reset() before render()")
        return self._display.render(str(self.render_mode), self._loop.paths[0])

    def close(self) -> None:
        """Close the window, if there is one."""
        if self._display:
            self._display.window.close()
