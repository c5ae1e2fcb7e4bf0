"""Make the suite's shipped baseline scores anew, and docs/leaderboard.md from them.

    python experiments/leaderboard/baselines.py OUT [--agents A,B] [--tasks T,U] [--scheduler ADDRESS]

With a choice of agents or tasks, the other scores stay. It resumes.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from cds_experiments.experiment import AgentSpec, run_experiment
from cds_experiments.runner.environments import EnvSource, episode_seeds
from cds_experiments.suite import TASKS, SuiteScores, suite_experiment
from cds_experiments.suite.pages import leaderboard
from cds_experiments.suite.scores import CAUSAL, SHIPPED
from cds_experiments.suite.standings import Standings

DOCS, IMAGE = Path(__file__).parents[2] / "docs", "images/suite.png"
INTRODUCTION = (
    "The baselines on [the suite](suite.md), which also says how they were tuned. "
    "`experiments/leaderboard/baselines.py` writes this page."
)
ONE_LINK = [name for name in TASKS if name != "network"]
BASELINES = [
    AgentSpec("cds-plus", seeds=10),
    AgentSpec("ppo", seeds=10, environments=ONE_LINK),
    AgentSpec("ppo-stacked", seeds=2, environments=["drift", "ack"]),
    AgentSpec("margin", seeds=1),
    AgentSpec("aimd", seeds=1),
    AgentSpec("cds", seeds=1),
    AgentSpec("fixed", seeds=3, environments=ONE_LINK),
    AgentSpec("random", seeds=3, environments=ONE_LINK),
    AgentSpec("cds-twin", seeds=1),
    AgentSpec("static", seeds=1),
    AgentSpec("ppo-shared", seeds=2),
]


def causal_scores(tasks: Iterable[str]) -> SuiteScores:
    """The causal reference on the test episodes, wherever the environment defines one."""
    rows, played = [], {}
    for name in tasks:
        task = TASKS[name]
        for variant in task.tested:
            settings = {**task.env.settings, **task.env.variants.get(variant, {})}
            env = EnvSource(task.env.id, settings).make("test").unwrapped
            if not hasattr(env, "causal_return"):
                continue
            settings.pop("feedback", None)  # the reference sees the link, not the feedback
            for episode, seed in enumerate(episode_seeds("test", task.episodes)):
                if (key := (task.env.id, str(settings), seed)) not in played:
                    env.reset(seed=seed)
                    played[key] = env.causal_return(), env.oracle_return()
                rows.append((name, variant, CAUSAL, 0, episode, *played[key]))
    keys = ["env", "variant", "agent", "seed"]
    episodes = pd.DataFrame(rows, columns=[*keys, "episode", "return", "oracle_return"])
    runs = episodes.groupby(keys, as_index=False, sort=False).agg(
        mean_return=("return", "mean"), oracle_return=("oracle_return", "mean")
    )
    return SuiteScores(
        runs.assign(oracle_share=runs.mean_return / runs.oracle_return, seeded=False), episodes
    )


def store(scores: SuiteScores) -> None:
    """Ship `scores` in place of the same agents' older ones, and write the leaderboard."""
    (scores.over(SuiteScores.shipped()) if any(SHIPPED.iterdir()) else scores).ship()
    standings = Standings(SuiteScores.shipped())
    standings.figure().savefig(DOCS / IMAGE, dpi=110)
    (DOCS / "leaderboard.md").write_text(leaderboard(standings, INTRODUCTION, IMAGE), encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out")
    parser.add_argument(
        "--agents", type=lambda text: text.split(","), default=[spec.name for spec in BASELINES]
    )
    parser.add_argument("--tasks", type=lambda text: text.split(","), default=list(TASKS))
    parser.add_argument("--scheduler")
    options = parser.parse_args()
    experiment = suite_experiment(
        [spec for spec in BASELINES if spec.name in options.agents], options.tasks, strict=False
    )
    results = run_experiment(experiment, options.out, options.scheduler)
    store(SuiteScores.of(results, options.tasks).over(causal_scores(options.tasks)))
