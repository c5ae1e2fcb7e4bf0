"""The rate-and-focus problem as a Gymnasium environment."""

import operator
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from cds_gym._support.checks import one_of, reset_options
from cds_gym._support.drawing import RENDER_MODES
from cds_gym._support.fingerprint import digest
from cds_gym._support.time_limit import OwnTimeLimit
from cds_gym._support.vector import Outcome
from cds_gym.control import hidden_link
from cds_gym.control.loop import Loop
from cds_gym.control.options import Options
from cds_gym.control.rendering import Display
from cds_gym.control.scenario import Scenario
from cds_gym.control.task import control_task
from cds_gym.spec import HOLD

Step = tuple[np.ndarray, float, bool, bool, dict[str, Any]]


class EpisodeView:
    """A loop's spaces and rules, and what no agent may see of its present episode."""

    observation_space: gym.Space
    action_space: gym.Space

    def __init__(self, loop: Loop, row: int) -> None:
        self._loop, self._row = loop, row
        self.setup, self.rules = loop.setup, loop.setup.rules
        self.observation_space, self.action_space = loop.observation_space, loop.action_space

    def oracle_return(self) -> float:
        """A bound on the present episode's expected return, read from the table at every fidelity."""
        return float(self.oracle_plan()["reward"].sum())

    def oracle_plan(self) -> dict[str, np.ndarray]:
        """The oracle's `rate`, `focus`, `power_db` and expected `reward` in each cycle of this episode."""
        return self._loop.oracle_plan(self._row)

    def causal_return(self) -> float:
        """What the causal reference earns in the present episode, played on the table at every fidelity."""
        return float(self.causal_plan()["reward"].sum())

    def causal_plan(self) -> dict[str, np.ndarray]:
        """The causal reference's discrete `action` and its `reward` in each cycle of this episode."""
        return self._loop.causal_plan(self._row)

    def hidden_link(self) -> dict[str, float]:
        """The link that the last cycle met, in the form that `reset` takes as options."""
        link = hidden_link.read(self.setup, self._loop.present(self._row))
        return {name: values.item() for name, values in link.items()}


class ControlEnv(EpisodeView, OwnTimeLimit, gym.Env):
    """Command a link's rate and its receiver's focus level. A step is one perception-action cycle.

    ## Actions
    0 to 16 change the rate by (action − 8) steps, 17 raises the focus level and 18 lowers it. With
    `power_control=True`, 19 and 20 raise and lower the launch power by 1 dB. A command past a limit holds.
    With `action_type="box"` an action is two numbers, or three with power: see `ControlRules.commands`.

    ## A cycle
    A block is sent, and decided by a model fitted on the previous cycle's labels alone. Under the FEC
    threshold it decodes, and all of it gives labels. Over it, nothing is delivered, and only the training
    frames give labels.

    ## Observations
    The fields of `cds_gym.spec.Field`. `rules` holds the limits, and turns fields back into units.

    ## Reward
    The delivered net rate over `rules.reward_scale`, less the episode's price for each focus level. A rate
    change loses a tenth of that cycle's delivery, and a failed block costs `outage_cost`. `info` has the
    three parts, and `cost`, which is 1 for an outage.

    ## Start and end
    `reset` runs one unscored cycle at the starting rate and focus 0. Episodes are truncated after
    `cycles` steps. The hidden channel's path depends on the seed alone, unless the options of `reset` set its
    first `memory`, `noise_db` or `length`. docs/control.md has the details.
    """

    metadata: dict[str, Any] = {"render_modes": RENDER_MODES, "render_fps": 8}  # noqa: RUF012

    box_settings: ClassVar[dict[str, Any]] = {"action_type": "box"}
    Options: ClassVar[type[Options]]  # the keyword arguments, which each environment declares

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        one_of("render_mode", render_mode, (None, *RENDER_MODES))
        setup, fidelity = self.Options.read(settings)
        super().__init__(Loop(setup, fidelity, 1), row=0)
        self.render_mode, self.episode_steps = render_mode, self.rules.cycles
        self.task = control_task(self.rules, fidelity)
        self._actions, self._fields = self._loop.commands, len(self.rules.fields)
        self._box = self.rules.action_type == "box"
        self._display = Display(self.rules) if render_mode else None
        self._running = False
        scenario = settings.get("scenario")
        self._partial = isinstance(scenario, Mapping) and Scenario(**scenario) != setup.scenario

    def reset(
        self, *, seed: int | None = None, options: dict | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Begin the first episode of `seed`, or else the next one, or one from an assigned `np_random`."""
        link = reset_options(options, *hidden_link.names(self.setup))
        chosen = hidden_link.as_chosen(self.setup, link) if link else None
        super().reset(seed=seed)
        self._loop.rewind(0, self._loop.single_seed(self, seed), chosen)
        if self._display:
            self._display.history.clear()
        self._running = False
        observation, _, _, _, info = self._cycle(HOLD)
        return observation, info

    def step(self, action: Any) -> Step:
        """Run one cycle."""
        if self._box:
            action = self.rules.commands(action)
        try:
            action = operator.index(action)
        except TypeError:
            raise self._loop.illegal(action) from None
        if not 0 <= action < self._actions:
            raise self._loop.illegal(action)
        if not self._running:
            raise gym.error.ResetNeeded("call reset() before step(), and again when an episode is truncated")
        return self._cycle(action)

    def _cycle(self, action: int) -> Step:
        loop = self._loop
        if loop.fidelity == "table":
            observation = np.empty(self._fields, np.float32)
            (
                reward, truncated, ber, rate, net_rate, power_db, focus, decoded, outage, rerouted,
                reward_delivery, reward_focus, reward_outage, cost,
            ) = loop.step_first(action, observation)  # fmt: skip
            info = {
                "ber": ber, "rate": rate, "net_rate": net_rate, "power_db": power_db, "focus": focus,
                "decoded": decoded, "outage": outage, "rerouted": rerouted,
                "reward_delivery": reward_delivery, "reward_focus": reward_focus,
                "reward_outage": reward_outage, "cost": cost,
            }  # fmt: skip
        else:
            observation, reward, _, truncated, info = _only(loop.step(np.array([action], np.int64)))
        self._running = not truncated
        if self._display:
            self._show(info)
        return observation, reward, False, truncated, info

    def fingerprint(self) -> dict[str, str]:
        """A digest of the channel, which an edited recording changes too.

        So does a scenario given as changes, since version 0.1.0 filled its other fields differently.
        """
        channel = self.setup.channel.identity()
        return {"channel": digest([channel, asdict(self.setup.scenario)] if self._partial else channel)}

    def _show(self, info: dict[str, Any]) -> None:
        assert self._display
        self._display.history.append(dict(info))
        if self.render_mode == "human":
            self.render()

    def render(self) -> Any:
        """Rate, error against the threshold and focus so far, and the samples where there are any."""
        if self._display is None:
            gym.logger.warn("render() draws nothing unless gym.make was given a render_mode")
            return None
        if not self._display.history:
            raise gym.error.ResetNeeded("call reset() before render()")
        return self._display.render(str(self.render_mode), self._loop.samples)

    def close(self) -> None:
        """Close the window, if there is one."""
        if self._display:
            self._display.window.close()


def _only(outcome: Outcome) -> Step:
    info = {key: values.item() for key, values in outcome.info.items()}
    return outcome.observations[0], outcome.rewards.item(), False, outcome.truncated.item(), info
