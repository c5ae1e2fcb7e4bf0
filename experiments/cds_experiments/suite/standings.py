"""The suite's scores as tables, and as one figure."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cds_experiments.analysis import Interval, Ranking, interval, paired_difference
from cds_experiments.report.figures import agent_styles
from cds_experiments.report.style import new_figure, plain
from cds_experiments.suite.scores import CAUSAL, SuiteScores
from cds_experiments.suite.tasks import TASKS

LOWEST_SHOWN = 0.0  # the figure's axes end here, or higher
FORMATS = dict.fromkeys(["oracle share", "behind the first", "lead over it", CAUSAL, *TASKS], ".3f")


@dataclass(frozen=True)
class Standings:
    """Who stands where on each task."""

    scores: SuiteScores

    @cached_property
    def rankings(self) -> dict[str, Ranking]:
        """Each task's agents, by their oracle shares."""
        return {task: self.scores.ranking(task) for task in self.scores.tasks}

    @cached_property
    def causal(self) -> dict[str, Interval]:
        """The causal reference's share, on the tasks that have one."""
        having = [task for task in self.rankings if len(self.scores.runs_of(task, CAUSAL))]
        return {task: interval(self.scores.shares(task, CAUSAL)) for task in having}

    def own(self, task: str) -> list[str]:
        """The agents that were run, as against those whose scores ship."""
        return [
            agent for agent in self.rankings[task].order if not self.scores.runs_of(task, agent).shipped.any()
        ]

    def verdict(self, task: str) -> str:
        """Who wins, in words."""
        return self.rankings[task].verdict(task, "oracle share", ".3f")

    def overview(self) -> pd.DataFrame:
        """Each agent's oracle share on each task."""
        rows = {CAUSAL: {task: share.estimate for task, share in self.causal.items()}} if self.causal else {}
        for task, ranking in self.rankings.items():
            for agent in ranking.order:
                rows.setdefault(agent, {})[task] = ranking.score(agent).estimate
        return pd.DataFrame(
            [{"agent": agent} | row for agent, row in rows.items()], columns=["agent", *self.rankings]
        )

    def table(self, task: str) -> pd.DataFrame:
        """One task's leaderboard."""
        ranking = self.rankings[task]
        rows: list[dict] = (
            [{"agent": CAUSAL, "oracle share": self.causal[task]}] if task in self.causal else []
        )
        for agent in ranking.order:
            runs = self.scores.runs_of(task, agent)
            row = {"agent": agent, "seeds": runs.seed.nunique() if runs.seeded.all() else None}
            row |= {"steps": runs.train_steps.mean(), "oracle share": ranking.score(agent)}
            rows.append(row | {"behind the first": ranking.differences.get((ranking.order[0], agent))})
        frame = pd.DataFrame(rows, columns=["agent", "seeds", "steps", "oracle share", "behind the first"])
        return frame.astype({"seeds": "Int64"}).assign(steps=frame.steps.round().astype("Int64"))

    def places(self) -> pd.DataFrame:
        """Where each agent that was run stands, beside the best baseline."""
        rows = []
        for task, ranking in self.rankings.items():
            own = self.own(task)
            baselines = [agent for agent in ranking.order if agent not in own]
            for agent in own:
                row = {"task": task, "agent": agent, "oracle share": ranking.score(agent)}
                row["place"] = f"{ranking.order.index(agent) + 1} of {len(ranking.order)}"
                if baselines:
                    pair = ranking.scores[agent], ranking.scores[baselines[0]]
                    row |= {
                        "best baseline": baselines[0],
                        "lead over it": paired_difference(*pair, len(baselines)),
                    }
                rows.append(row | {CAUSAL: self.causal[task].estimate if task in self.causal else None})
        return pd.DataFrame(rows)

    def figure(self) -> Figure:
        """A panel for each task, with shares and their intervals. The agents that were run are bold."""
        columns = min(len(self.rankings), 4)
        rows = -(-len(self.rankings) // columns)
        height = 0.9 + 0.21 * max(len(ranking.order) for ranking in self.rankings.values())
        figure, panels = new_figure(rows, columns, (max(3 * columns, 5), height * rows), squeeze=False)
        figure.set_layout_engine("constrained", wspace=0.08, hspace=0.06)
        styles = agent_styles(agent for ranking in self.rankings.values() for agent in ranking.order)
        for axes in panels.flat[len(self.rankings) :]:
            axes.set_visible(False)
        for axes, (task, ranking) in zip(panels.flat, self.rankings.items(), strict=False):
            shares = {agent: ranking.score(agent) for agent in ranking.order}
            lowest = max(min(share.estimate for share in shares.values()) - 0.05, LOWEST_SHOWN)
            for place, (agent, share) in enumerate(shares.items()):
                colour, shown = styles[agent]["color"], share.estimate >= lowest
                axes.plot([share.low, share.high], [place, place], color=colour, linewidth=2)
                axes.plot(
                    max(share.estimate, lowest),
                    place,
                    "o" if shown else "<",
                    color=colour,
                    ms=4,
                    clip_on=False,
                )
                axes.text(
                    1.02,
                    place,
                    f"{share.estimate:.3f}",
                    transform=axes.get_yaxis_transform(),
                    va="center",
                    size=8,
                )
            if task in self.causal:
                axes.axvline(self.causal[task].estimate, color="#323f4b", linestyle="--", linewidth=0.9)
            axes.set_yticks(np.arange(len(shares)), map(plain, shares), size=9)
            for agent, label in zip(shares, axes.get_yticklabels(), strict=True):
                label.set_fontweight("bold" if agent in self.own(task) else "normal")
            highest = max(1, shares[ranking.order[0]].estimate + 0.02)
            axes.set(title=task, xlim=(lowest, highest), ylim=(len(shares) - 0.4, -0.6))
        figure.supxlabel("share of the oracle's return; dashed: the causal reference", size=10)
        return figure
