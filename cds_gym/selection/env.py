"""AlgorithmSelection-v0."""

from collections.abc import Mapping
from operator import index
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded

from cds_gym._support.checks import one_of, reset_options, whole
from cds_gym._support.drawing import RENDER_MODES, Window
from cds_gym._support.time_limit import OwnTimeLimit
from cds_gym.selection.modulation.recognition import Recognition
from cds_gym.selection.modulation.table import SHIPPED, Table
from cds_gym.selection.render import as_image, as_text
from cds_gym.selection.rules import SPLITS, SelectionRules
from cds_gym.selection.task import TASK
from cds_gym.selection.tasks import Tasks, Workload

MAX_STEPS = 100_000


def _workload(
    source: Any, split: str, portfolio: str, fold: int, validation_fold: bool, features: bool
) -> Workload:
    if isinstance(source, str | PathLike | None):
        path = SHIPPED if source is None else Path(source).expanduser()
        source = path if path.is_dir() else Table.load(path)
    if isinstance(source, Table):
        if (fold, validation_fold) != (1, True):
            raise ValueError("fold and validation_fold are for ASlib scenarios; a table's splits are fixed")
        return Recognition(source, split, portfolio)
    from cds_gym.selection.aslib.instances import Instances
    from cds_gym.selection.aslib.scenario import Scenario, read_aslib  # only scenarios need pandas

    if not isinstance(source, Path | Scenario):
        raise ValueError(f"source must be a table, an ASlib scenario or the path of either, not {source!r}")
    one_of("portfolio of an ASlib scenario", portfolio, ["all"])
    scenario = read_aslib(source) if isinstance(source, Path) else source
    return Instances(scenario, split, fold, validation_fold, features)


class AlgorithmSelectionEnv(OwnTimeLimit, gym.Env):
    """Choose an algorithm and its settings for each of a stream of tasks.

    Action: `Discrete`, one of `rules.choices`.

    Observation: float32 from −1 to 1, named by `rules.fields`. It shows a modulation-recognition data set
    (SNR, size, classes, spectral flatness, class separation) and a requirement (time first or not, deadline).
    The data set changes about every 16 steps, the priority about every 32, and the deadline at each.

    Reward: zero if the deadline is missed. Otherwise the measured accuracy, which with time first is
    multiplied by 1 − √(time / deadline).

    Info: `right` (within measuring error of the best), `best`, `missed`, `performance` and `regret`.

    An episode is truncated after `steps` tasks, and its last observation repeats the first.
    `reset(options={"tasks": env.workload.tasks(...)})` plays tasks of your own design.

    Arguments:
        source: a file from `cds-gym calibrate`, an ASlib scenario folder, or the `Table` or `Scenario` read
            from either; None for the shipped table.
            A scenario's observation is its features' ranks. Its reward is 1 − PAR10 / (10 × cutoff), or its
            quality measure scaled to run from 0 to 1.
        split: "train", "validation" or "test". They share no signal and no instance.
        portfolio: "all", "algorithms" (each at its default setting) or an algorithm's name (its settings).
        fold: the ASlib fold to test on. The next one validates and the rest train.
        validation_fold: False trains on that next fold too, as ASlib's own cross-validation does.
        steps: tasks in an episode; fewer if a scenario's split has fewer instances.
        evaluations_per_step: the calls of `evaluate_past` that each step adds to the episode's budget.
        features: False shows only zeros, and charges none of a scenario's feature costs.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": 4}  # noqa: RUF012
    blind_settings = {"features": False}  # noqa: RUF012
    task = TASK

    def __init__(
        self,
        source: Any = None,
        split: str = "train",
        portfolio: str = "all",
        fold: int = 1,
        validation_fold: bool = True,
        steps: int = 128,
        evaluations_per_step: int = 4,
        render_mode: str | None = None,
        features: bool = True,
    ) -> None:
        one_of("split", split, SPLITS)
        one_of("render_mode", render_mode, [None, *RENDER_MODES])
        one_of("validation_fold", validation_fold, [True, False])
        one_of("features", features, [True, False])
        self._features = features
        self._steps = whole("steps", steps, 1, MAX_STEPS)
        budget = whole("evaluations_per_step", evaluations_per_step, 0, 1000)
        self.workload = workload = _workload(source, split, portfolio, fold, validation_fold, features)
        self.rules = SelectionRules(workload.fields, workload.algorithms, workload.settings, budget)
        self.observation_space = gym.spaces.Box(-1, 1, (len(workload.fields),), np.float32)
        self._choices = len(workload.algorithms)
        self.action_space = gym.spaces.Discrete(self._choices)
        self.render_mode = render_mode
        self.episode_steps = len(workload.draw(np.random.default_rng(0), self._steps))
        self._window = Window()
        self._tasks: Tasks
        self._length = 0  # until the first reset
        self._actions: list[int] = []
        self._evaluations = 0

    def reset(
        self, *, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start an episode of drawn tasks, or of `options["tasks"]`."""
        options = reset_options(options, "tasks")
        super().reset(seed=seed)
        tasks = options["tasks"] if options else self.workload.draw(self.np_random, self._steps)
        widths = (len(self.rules.fields), self._choices)
        if not isinstance(tasks, Tasks) or (tasks.observations.shape[1], tasks.rewards.shape[1]) != widths:
            raise ValueError("the option tasks must come from this environment's workload.tasks(...)")
        self._tasks, self._length, self._actions, self._evaluations = tasks, len(tasks), [], 0
        self._observations = np.concatenate([tasks.observations, tasks.observations[:1]])
        if not self._features:
            self._observations.fill(0)
        self._highest = tasks.rewards.max(axis=1).tolist()
        if self.render_mode == "human":
            self.render()
        nothing_chosen = {"right": False, "best": False, "missed": False, "performance": 0.0, "regret": 0.0}
        return self._observations[0], nothing_chosen

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Answer the present task, and show the next."""
        task = len(self._actions)
        if task >= self._length:
            raise ResetNeeded("call reset() before step(), and again after an episode ends")
        try:
            choice = index(action)
        except TypeError:
            choice = -1
        if not 0 <= choice < self._choices:
            raise ValueError(f"action must be a whole number from 0 to {self._choices - 1}, not {action!r}")
        self._actions.append(choice)
        tasks = self._tasks
        reward = tasks.rewards.item(task, choice)
        info = {
            "right": tasks.right.item(task, choice),
            "best": reward == self._highest[task],
            "missed": tasks.missed.item(task, choice),
            "performance": tasks.performance.item(task, choice),
            "regret": tasks.oracle.item(task) - reward,
        }
        if self.render_mode == "human":
            self.render()
        return self._observations[task + 1], reward, False, task + 1 == self._length, info

    def evaluate_past(self, task: int, choice: int) -> float:
        """The reward that `choice` would have earned on an answered task of this episode, counted from 0."""
        answered = len(self._actions)
        if self._evaluations >= answered * self.rules.evaluations_per_step:
            raise ValueError(
                f"no offline evaluation is left: each step allows {self.rules.evaluations_per_step}, "
                f"and this episode has used {self._evaluations} in {answered} steps"
            )
        task, choice = whole("task", task, 0, answered - 1), whole("choice", choice, 0, self._choices - 1)
        self._evaluations += 1
        return self._tasks.rewards.item(task, choice)

    def oracle_return(self) -> float:
        """The episode's return with the best choice on every task, and no feature paid for."""
        self._require_episode("oracle_return")
        return sum(self._tasks.oracle.tolist())

    def render(self) -> Any:
        """Show the last task answered, every choice's reward on it, and the episode so far."""
        if self.render_mode is None:
            return None
        self._require_episode("render")
        described = self.workload.describe(self._tasks, max(len(self._actions) - 1, 0))
        draw = as_text if self.render_mode == "ansi" else as_image
        picture: Any = draw(self._tasks, self._actions, self.rules.choices, described)
        return self._window.show(picture) if self.render_mode == "human" else picture

    def close(self) -> None:
        """Close the window, if there is one."""
        self._window.close()

    def _require_episode(self, method: str) -> None:
        if not self._length:
            raise ResetNeeded(f"call reset() before {method}()")
