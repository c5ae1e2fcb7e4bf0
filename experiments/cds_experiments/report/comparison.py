"""The runs on one environment as scores, ranks and learning curves."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cds_experiments.analysis import Interval, Ranking, as_shares, interval
from cds_experiments.runner.records import Record
from cds_experiments.runner.scoring import summarise
from cds_gym.task import Quantity, Task

FORMATS = {"oracle share": ".3f", "mean return": ".2f"}
SHARES = (0.7, 0.8, 0.9, 0.95)


@dataclass(frozen=True)
class Comparison:
    """The runs on one environment, judged on one of its variants."""

    records: list[Record]
    variant: str
    task: Task

    @cached_property
    def title(self) -> str:
        """The environment's label, and the variant's name."""
        return self.records[0].env + (f" ({self.variant})" if self.variant else "")

    @cached_property
    def runs(self) -> dict[str, list[Record]]:
        """Each agent's runs, the best agent first."""
        return {agent: self._runs_of(agent) for agent in self.ranking.order}

    @cached_property
    def ranking(self) -> Ranking:
        """The agents by `metric`."""
        return Ranking({agent: self.scores(agent) for agent in dict.fromkeys(r.agent for r in self.records)})

    @cached_property
    def means(self) -> dict[str, pd.DataFrame]:
        """For each agent, a row of means for each seed."""
        return {agent: self._means(runs) for agent, runs in self.runs.items()}

    @cached_property
    def metric(self) -> str:
        """What agents are ranked by: `oracle_share`, or with no oracle `mean_return`."""
        return "oracle_share" if self._means(self.records)["oracle_share"].notna().all() else "mean_return"

    @property
    def metric_name(self) -> str:
        """The metric, in words."""
        return self.metric.replace("_", " ")

    @property
    def columns(self) -> list[Quantity]:
        """Those of the task's columns that every run has."""
        return [column for column in self.task.columns if self.has(column.key)]

    @property
    def formats(self) -> dict[str, str]:
        """How to write the numbers of `table`."""
        return FORMATS | {column.title: column.format for column in self.columns}

    def has(self, *columns: str) -> bool:
        """Whether every run has these means."""
        return all(name in record.episodes[self.variant] for record in self.records for name in columns)

    def scores(self, agent: str, column: str | None = None) -> np.ndarray:
        """The values behind a column of results.csv, by default `metric`, as `analysis` takes them."""
        column, runs = column or self.metric, self._runs_of(agent)
        if column in runs[0].facts:
            return np.array([run.facts[column] for run in runs])
        if column == "oracle_share":
            return as_shares(self.scores(agent, "return"), self.scores(agent, "oracle_return"))
        name = "return" if column == "mean_return" else column
        rows = np.array([run.episodes[self.variant][name] for run in runs])
        return rows if runs[0].seeded else rows[0]

    def score(self, agent: str, column: str | None = None) -> Interval:
        """The mean over seeds and episodes."""
        return interval(self.scores(agent, column))

    def table(self) -> pd.DataFrame:
        """The leaderboard."""
        rows = []
        for agent, runs in self.runs.items():
            row = {"agent": agent, "seeds": len(runs), "episodes": runs[0].identity["test_episodes"]}
            steps = np.mean([run.facts["train_steps"] for run in runs])
            row["steps"] = "unknown" if math.isnan(steps) else round(steps)
            row[self.metric_name] = self.score(agent)
            if self.metric == "oracle_share":
                row["mean return"] = self.means[agent]["mean_return"].mean()
            rows.append(row | {column.title: self.means[agent][column.key].mean() for column in self.columns})
        return pd.DataFrame(rows)

    def verdict(self) -> str:
        """One sentence that says who wins."""
        return self.ranking.verdict(self.title, self.metric_name, FORMATS[self.metric_name])

    def curve(self, agent: str) -> dict[int, Interval]:
        """The metric at each number of training steps. Each seed counts with its latest point."""
        seeds = [
            pd.Series({point["steps"]: point[self.metric] for point in run.curve}) for run in self.runs[agent]
        ]
        points = pd.concat(seeds, axis=1).sort_index().ffill().dropna()
        return {int(steps): interval(row) for steps, row in points.iterrows()}

    def steps_to_reach(self) -> pd.DataFrame:
        """The first point of each learning curve at or above each of `SHARES`; missing if there is none."""
        rows = []
        for agent in self.runs:
            curve = self.curve(agent).items()
            firsts = (
                next((steps for steps, at in curve if at.estimate >= share), math.nan) for share in SHARES
            )
            rows.append([agent, *firsts])
        return pd.DataFrame(rows, columns=["agent", *(f"{share:.0%}" for share in SHARES)])

    def _means(self, runs: list[Record]) -> pd.DataFrame:
        return pd.DataFrame(summarise(run.episodes[self.variant]) for run in runs)

    def _runs_of(self, agent: str) -> list[Record]:
        return [record for record in self.records if record.agent == agent]


def comparisons(records: list[Record], tasks: dict[str, Task]) -> list[Comparison]:
    """The comparison on each environment, each followed by those on its variants."""
    by_env = [
        [record for record in records if record.env == env] for env in dict.fromkeys(r.env for r in records)
    ]
    return [Comparison(own, variant, tasks[own[0].env]) for own in by_env for variant in own[0].episodes]
