"""The Gymnasium side of CognitiveRadio-v0."""

from collections.abc import Mapping
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded

from cds_gym._support.checks import one_of, reset_options
from cds_gym._support.drawing import RENDER_MODES, Window, to_image
from cds_gym._support.time_limit import OwnTimeLimit
from cds_gym.radio import picture
from cds_gym.radio.cycle import best_rewards, link_table, sense, transmit
from cds_gym.radio.rules import METER_LIMIT, MISSIONS, Meter, RadioRules
from cds_gym.radio.scenario import Scenario, find_scenario
from cds_gym.radio.task import TASK

_INT64 = np.dtype(np.int64)


class CognitiveRadioEnv(OwnTimeLimit, gym.Env):
    """A radio link with interferers and fading. A step is one decision cycle: sense, set the knobs, send.

    Action: `MultiDiscrete([256, 4, 4, 64])`, the levels of power (−40 to 23.75 dBm), modulation (BPSK to
    64-QAM), code (1/2, 2/3, 3/4, none) and packet length (32 to 2,048 bytes).

    Observation: twelve float32 fields, named by `Meter`. SNR and interference are noisy readings of the
    coming cycle. BER, packet errors, throughput and the knobs are those of the last one, and 0 at the start.
    The last three are the mission's weights.

    Reward: the weighted sum of the utilities of BER, power and throughput, from 0 to 1.

    An episode is truncated after the scenario's cycles, and never terminates.

    Args:
        scenario: "recurring" (128 cycles, three interferers, Rician fading, a mission drawn each episode),
            "paper" (30 cycles of BPSK, least BER, an interferer from cycle 10 to 20), a `Scenario`, or a
            mapping of its fields.
        mission: "ber", "power", "throughput" or "mixed", in place of the scenario's.
        utility: "rising", or "paper" for a BER utility that is flat above 1e-4.
        discrete: take one `Discrete` action, a row of `rules.coarse_knobs()`. The oracle keeps all settings.
        render_mode: "rgb_array", "human" or "ansi".
    """

    metadata: dict[str, Any] = {"render_modes": RENDER_MODES, "render_fps": 8}  # noqa: RUF012
    task = TASK
    discrete_settings: ClassVar[dict[str, Any]] = {"discrete": True}

    def __init__(
        self,
        scenario: str | Scenario | Mapping[str, Any] = "recurring",
        mission: str | None = None,
        utility: str = "rising",
        discrete: bool = False,
        render_mode: str | None = None,
    ) -> None:
        one_of("render_mode", render_mode, (None, *RENDER_MODES))
        self.render_mode = render_mode
        self.scenario = find_scenario(scenario, mission)
        self.rules = RadioRules(self.scenario.modulations, self.scenario.cycles, utility, discrete)
        self._coarse = list(self.rules.coarse_knobs()) if discrete else []
        self.action_space = (
            gym.spaces.Discrete(len(self._coarse))
            if discrete
            else gym.spaces.MultiDiscrete(list(self.rules.levels))
        )
        low, high = np.zeros(len(Meter), np.float32), np.ones(len(Meter), np.float32)
        low[: Meter.BER], high[: Meter.BER] = -METER_LIMIT, METER_LIMIT
        low[Meter.BER], high[Meter.BER] = -1, 0
        self.observation_space = gym.spaces.Box(low, high)

        self._table = link_table(self.rules.modulations, utility)
        self._window = Window()
        self._cycle = self.episode_steps = int(self.rules.cycles)  # `step` refuses, as after an episode
        self._rewards: list[float] = []
        self._mission = ""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Draw the next episode, or the first one of `seed`. Nothing is sent yet, so `info` holds zeros."""
        reset_options(options)
        super().reset(seed=seed)
        key = self.np_random.bit_generator.random_raw() >> 1
        missions = list(MISSIONS) if self.scenario.mission == "mixed" else [self.scenario.mission]
        self._mission = missions[key % len(missions)]
        self._weights = np.array(MISSIONS[self._mission])
        self._path = self.scenario.draw(key)
        # Every observation of the episode.
        self._log = np.zeros((self.episode_steps + 1, len(Meter)), np.float32)
        self._log[:, Meter.BER_WEIGHT :] = self._weights
        self._cycle, self._rewards = 0, []
        sense(self._path, 0, self._log[0])
        if self.render_mode == "human":
            self.render()
        return self._log[0].copy(), {"ber": 0.0, "packet_errors": 0.0, "throughput": 0.0, "power_dbm": 0.0}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Send for one cycle."""
        cycle = self._cycle
        if cycle == self.episode_steps:
            raise ResetNeeded("call reset() before the first step, and again when an episode ends")
        ready = type(action) is np.ndarray and action.dtype is _INT64 and action.shape == (4,)
        knobs = action if ready and not self._coarse else self._knobs(action)
        reward, ber, packet_errors, throughput, power_dbm = transmit(
            self._table, self._path, cycle, knobs, self._weights, self._log
        )
        if reward < 0:
            raise self._illegal(action)
        self._cycle = cycle = cycle + 1
        self._rewards.append(reward)
        if self.render_mode == "human":
            self.render()
        info = {"ber": ber, "packet_errors": packet_errors, "throughput": throughput, "power_dbm": power_dbm}
        return self._log[cycle].copy(), reward, False, cycle == self.episode_steps, info

    def oracle_rewards(self) -> np.ndarray:
        """For each cycle of this episode, the reward of the best of all settings on the true channel."""
        if not self._mission:
            raise ResetNeeded("call reset() first: there is no episode yet")
        return best_rewards(self.rules, self._mission, self._path)

    def oracle_return(self) -> float:
        """The highest return that any actions can earn in this episode."""
        return float(self.oracle_rewards().sum())

    def render(self) -> Any:
        """The episode so far, as an image, in a window or as a line of text."""
        if self.render_mode is None:
            return None
        best = self.oracle_rewards()
        episode = picture.Episode(
            self._mission, self._path, self._log[1 : self._cycle + 1], self._rewards, best
        )
        if self.render_mode == "ansi":
            return picture.line(episode)
        image = to_image(picture.figure(episode))
        if self.render_mode == "rgb_array":
            return image
        self._window.show(image)
        return None

    def close(self) -> None:
        """Close the window of `render_mode="human"`."""
        self._window.close()

    def _knobs(self, action: Any) -> np.ndarray:
        """The four knob levels of an action in any legal form."""
        levels = np.asarray(action)
        if levels.dtype.kind not in "iu" or levels.shape != self.action_space.shape:
            raise self._illegal(action)
        if not self._coarse:
            return levels.astype(np.int64)
        if not 0 <= (row := int(levels)) < len(self._coarse):
            raise self._illegal(action)
        return self._coarse[row]

    def _illegal(self, action: Any) -> ValueError:
        return ValueError(f"action must be whole numbers within {self.action_space}, not {action!r}")
