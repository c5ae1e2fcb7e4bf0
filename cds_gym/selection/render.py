"""The last choice beside its rivals, and the episode so far."""

from collections.abc import Sequence

import numpy as np

from cds_gym._support.drawing import new_figure, to_image
from cds_gym.selection.tasks import Tasks

_RIGHT, _WRONG, _OTHER = "#009E73", "#D55E00", "#b8c2cc"


def as_text(tasks: Tasks, actions: Sequence[int], choices: Sequence[str], described: str) -> str:
    """The last task answered and its outcome; before any step, the first task."""
    if not actions:
        return f"task 0: {described}"
    task, action = len(actions) - 1, actions[-1]
    rewards = tasks.rewards[task]
    outcome = "missed the deadline" if tasks.missed[task, action] else f"reward {rewards[action]:.3f}"
    best = f"best: {choices[rewards.argmax()]}, {rewards.max():.3f}"
    return f"task {task}: {described}\nchose {choices[action]}: {outcome} ({best})"


def as_image(tasks: Tasks, actions: Sequence[int], choices: Sequence[str], described: str) -> np.ndarray:
    """The same as pixels, with every choice's reward on that task and the rewards earned so far."""
    figure = new_figure(9.6, 5.6)
    figure.suptitle(as_text(tasks, actions, choices, described), fontsize=10, parse_math=False)
    bars, history = figure.add_axes((0.24, 0.09, 0.22, 0.79)), figure.add_axes((0.54, 0.09, 0.44, 0.79))
    steps = np.arange(len(actions))
    right = tasks.right[steps, list(actions)] if actions else np.zeros(0, bool)
    if actions:
        colours = [_OTHER] * len(choices)
        colours[actions[-1]] = _RIGHT if right[-1] else _WRONG
        bars.barh(range(len(choices)), tasks.rewards[steps[-1]], color=colours)
    bars.set_yticks(range(len(choices)), [f"{name:.40}" for name in choices], fontsize=7, parse_math=False)
    if actions:  # a missed deadline has no bar to colour
        bars.get_yticklabels()[actions[-1]].set(color=colours[actions[-1]], fontweight="bold")
    bars.set(xlim=(0, 1), ylim=(len(choices) - 0.5, -0.5), xlabel="reward on this task")
    earned = np.array([tasks.rewards[step, action] for step, action in enumerate(actions)])
    history.plot(steps, tasks.rewards[steps].max(axis=1), color=_OTHER, label="best")
    history.plot(steps[right], earned[right], "o", color=_RIGHT, markersize=3, label="right")
    history.plot(steps[~right], earned[~right], "x", color=_WRONG, markersize=4, label="wrong")
    history.set(xlim=(-1, len(tasks)), ylim=(-0.03, 1.12), xlabel="task", ylabel="reward")
    history.legend(loc="upper center", ncols=3, frameon=False)
    return to_image(figure)
