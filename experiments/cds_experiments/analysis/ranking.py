"""Who is ahead on one environment, and by how much."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cds_experiments.analysis.intervals import Interval, interval, iqm, paired_difference
from cds_experiments.runner.records import MAIN, Record
from cds_experiments.runner.scoring import summarise

FORMATS = {"oracle share": ".3f", "mean return": ".2f", "net rate": ".1f", "outage": ".1%", "focus": ".2f"}
SHARES = (0.7, 0.8, 0.9, 0.95)


@dataclass(frozen=True)
class Standings:
    """The runs on one environment, judged on one of its variants."""

    records: list[Record]
    variant: str = MAIN

    @cached_property
    def title(self) -> str:
        """The environment's label, and the variant's name."""
        return self.records[0].env + (f" ({self.variant})" if self.variant else "")

    @cached_property
    def runs(self) -> dict[str, list[Record]]:
        """Each agent's runs, the best agent first."""
        agents = dict.fromkeys(record.agent for record in self.records)
        runs = {agent: [record for record in self.records if record.agent == agent] for agent in agents}
        scores = {agent: iqm(self._means(own)[self.metric]) for agent, own in runs.items()}
        return {
            agent: runs[agent] for agent in sorted(runs, key=lambda a: -np.nan_to_num(scores[a], nan=-np.inf))
        }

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

    def has(self, *columns: str) -> bool:
        """Whether every run has these means."""
        return all(name in record.episodes[self.variant] for record in self.records for name in columns)

    def score(self, agent: str, column: str | None = None) -> Interval:
        """The interquartile mean over seeds."""
        return interval(self.means[agent][column or self.metric], iqm)

    @cached_property
    def differences(self) -> dict[tuple[str, str], Interval]:
        """For each ordered pair of agents, the first one's lead in the metric on the episodes they share."""
        leads = {}
        for first, second in itertools.combinations(self.runs, 2):
            returns = [self._stacked(agent, "return") for agent in (first, second)]
            shared = min(rows.shape[1] for rows in returns)
            unit = (
                self._stacked(first, "oracle_return")[0, :shared].mean()
                if self.metric == "oracle_share"
                else 1
            )
            lead = paired_difference(*(rows[:, :shared] / unit for rows in returns))
            leads[first, second], leads[second, first] = lead, Interval(-lead.estimate, -lead.high, -lead.low)
        return leads

    def beaten_by(self, agent: str) -> list[str]:
        """The agents over which `agent`'s lead has its whole interval above zero."""
        return [other for other in self.runs if other != agent and self.differences[agent, other].low > 0]

    def table(self) -> pd.DataFrame:
        """The leaderboard."""
        rows = []
        for agent, runs in self.runs.items():
            row = {"agent": agent, "seeds": len(runs), "episodes": runs[0].identity["test_episodes"]}
            row["steps"] = round(np.mean([run.facts["train_steps"] for run in runs]))
            row[self.metric_name] = self.score(agent)
            if self.metric == "oracle_share":
                row["mean return"] = float(iqm(self.means[agent]["mean_return"]))
            for column in filter(self.has, ("net_rate", "outage", "focus")):
                row[column.replace("_", " ")] = float(iqm(self.means[agent][column]))
            rows.append(row)
        return pd.DataFrame(rows)

    def verdict(self) -> str:
        """One sentence that says who wins."""
        leader, *others = self.runs
        spec = FORMATS[self.metric_name]
        score = f"{self.metric_name} {self.score(leader).estimate:{spec}}"
        if not others:
            return f"On {self.title}, {leader} reaches {score}."
        if close := [other for other in others if other not in self.beaten_by(leader)]:
            rivals = ", ".join(close)
            return f"On {self.title}, {leader} scores highest ({score}), but not clearly above {rivals}."
        lead = f"{self.differences[leader, others[0]]:{spec}}"
        return f"On {self.title}, {leader} wins with {score}. It leads the next, {others[0]}, by {lead}."

    def curve(self, agent: str) -> dict[int, Interval]:
        """The metric at each number of training steps. Each seed counts with its latest point."""
        seeds = [
            pd.Series({point["steps"]: point[self.metric] for point in run.curve}) for run in self.runs[agent]
        ]
        points = pd.concat(seeds, axis=1).sort_index().ffill().dropna()
        return {int(steps): interval(row, iqm) for steps, row in points.iterrows()}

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

    def _stacked(self, agent: str, column: str) -> np.ndarray:
        return np.array([run.episodes[self.variant][column] for run in self.runs[agent]])


def all_standings(records: list[Record]) -> list[Standings]:
    """The standings on each environment, each followed by those on its variants."""
    by_env = [
        [record for record in records if record.env == env] for env in dict.fromkeys(r.env for r in records)
    ]
    return [Standings(own, variant) for own in by_env for variant in own[0].episodes]
