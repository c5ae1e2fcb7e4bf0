"""The suite: fixed tasks that separate methods, and the baselines' scores on them.

`tasks` turns agents into an ordinary experiment. `scores` files its results under the tasks' names, beside
the shipped ones. `standings` makes tables of those, and `pages` writes them out.
"""

from cds_experiments.suite.scores import SuiteScores
from cds_experiments.suite.tasks import TASKS, suite_experiment

__all__ = ["TASKS", "SuiteScores", "suite_experiment"]
