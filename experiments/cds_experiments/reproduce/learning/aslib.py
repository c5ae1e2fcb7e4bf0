"""Cross-validation of the selecting agents on an ASlib scenario's official folds."""

import numpy as np
import pandas as pd

from cds_experiments.analysis import interval, ratio_interval
from cds_experiments.runner.environments import EnvSource
from cds_experiments.runner.imports import find_agent
from cds_experiments.runner.trainer import Trainer
from cds_gym.selection.aslib.instances import Instances
from cds_gym.selection.aslib.scenario import Scenario

# Nothing is learned on a held-out fold, so online meta-learning would repeat meta-learning.
SELECTORS = ("cognitive-learning", "meta-learning", "linucb", "single-best")


def cross_validate(scenario: Scenario, name: str, seed: int, steps: int) -> dict[str, np.ndarray]:
    """Each instance's `choices`, by an agent that played `steps` tasks of the other folds."""
    choices = np.zeros(len(scenario.instances), int)
    for fold in np.unique(scenario.folds[0]).tolist():
        settings = {"source": scenario, "fold": fold, "validation_fold": False}
        source = EnvSource("AlgorithmSelection-v0", settings)
        agent = find_agent(name)(source.make("train"), seed)
        agent.learn(Trainer(source, seed), steps)
        held_out = Instances(scenario, "test", fold, validate=False)
        choices[held_out.rows] = agent.predict(held_out.tasks(held_out.rows).observations)[0]
    return {"choices": choices}


def training_steps(scenario: Scenario) -> int:
    """Enough for the default budget to try every algorithm on every instance, and at least 2,000."""
    return max(2000, scenario.performance.size // 3)


def gap_table(scenario: Scenario, choices: dict[str, np.ndarray]) -> pd.DataFrame:
    """From each agent's choices [seeds, instances]: its mean performance and the gap that it closes."""
    sign = 1 if scenario.maximize else -1
    gains = sign * scenario.performance
    single, virtual = gains[:, gains.mean(axis=0).argmax()], gains.max(axis=1)
    rows = []
    for name, chosen in choices.items():
        # The single best looks at no features, so it does not pay for them.
        performance = scenario.performance if name == "single-best" else scenario.selected_performance
        achieved = performance[np.arange(len(single)), chosen]
        closed = ratio_interval(sign * achieved - single, virtual - single)
        rows.append({"agent": name, "performance": interval(achieved), "gap closed": closed})
    return pd.DataFrame(rows)
