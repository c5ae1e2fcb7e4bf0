"""The report's tables, other than the leaderboard."""

import numpy as np
import pandas as pd

from cds_experiments.analysis import ratio_interval
from cds_experiments.report.comparison import Comparison
from cds_experiments.runner.records import Record
from cds_experiments.runner.scoring import recovery_columns
from cds_gym.task import Tradeoff


def overview(comparisons: list[Comparison]) -> pd.DataFrame:
    """Each agent's score on each environment and variant."""
    agents = dict.fromkeys(agent for one in comparisons for agent in one.runs)
    rows = [
        [agent, *(one.score(agent).estimate if agent in one.runs else None for one in comparisons)]
        for agent in agents
    ]
    return pd.DataFrame(rows, columns=["agent", *(f"{one.title}: {one.metric_name}" for one in comparisons)])


def leads(comparison: Comparison) -> pd.DataFrame:
    """Each agent against the leader and against the next agent."""
    order, differences = list(comparison.runs), comparison.ranking.differences
    return pd.DataFrame(
        {
            "agent": agent,
            "against the first": differences.get((agent, order[0])),
            "against the next": differences.get((agent, following)),
            "clearly beats": ", ".join(comparison.ranking.beaten_by(agent)),
        }
        for agent, following in zip(order, [*order[1:], ""], strict=True)
    )


def all_pairs(comparisons: list[Comparison]) -> pd.DataFrame:
    """Every paired difference of the experiment."""
    return pd.DataFrame(
        {"env": one.title, "metric": one.metric, "first": first, "second": second, "difference": difference}
        for one in comparisons
        for (first, second), difference in one.ranking.differences.items()
    )


def recoveries(comparison: Comparison) -> pd.DataFrame:
    """Steps spent for each change, and the share of changes that ended in recovery."""
    rows, names = [], recovery_columns(comparison.task)
    for agent in comparison.runs if names and comparison.has(*names) else ():
        changes, recovered, steps = (comparison.scores(agent, name) for name in names)
        if changes.any():
            rows.append([agent, ratio_interval(steps, changes), recovered.sum() / changes.sum()])
    return pd.DataFrame(rows, columns=["agent", f"{comparison.task.step}s", "recovered"])


def other_means(comparison: Comparison) -> pd.DataFrame:
    """The means of the environment's `info` and of the agents' counters."""
    shown = ["mean_return", "oracle_share", *recovery_columns(comparison.task)]
    return pd.DataFrame(
        {"agent": agent, **means.drop(columns=shown, errors="ignore").mean()}
        for agent, means in comparison.means.items()
    ).dropna(axis="columns", how="all")


def costs(comparison: Comparison) -> pd.DataFrame:
    """Times for one decision and for one run."""
    rows = []
    for agent, runs in comparison.runs.items():
        facts = pd.DataFrame(run.facts for run in runs).median()
        parts = {f"{part} (s)": facts[f"{part}_seconds"] for part in ("learner", "env", "evaluation")}
        rows.append({"agent": agent, "decision (µs)": facts["decision_us"], **parts})
    return pd.DataFrame(rows)


def tradeoff_group(
    comparison: Comparison, everyone: list[Comparison], tradeoff: Tradeoff
) -> list[Comparison]:
    """The comparisons on problems that differ from this one's in the trade-off's setting alone."""

    def problem(one: Comparison) -> tuple[str, dict]:
        env = one.records[0].identity["env"]
        return env["id"], env["settings"] | env["variants"].get(one.variant, {}) | {tradeoff.setting: None}

    return [one for one in everyone if problem(one) == problem(comparison)]


def best_safe_gains(group: list[Comparison], tradeoff: Tradeoff) -> pd.DataFrame:
    """For each kind of agent and step budget, its entry with the best gain within the limit of risk."""
    entries: dict[tuple[str, int], list[tuple[float, float, str, Comparison]]] = {}
    for one in group:
        for agent, means in one.means.items():
            identity = one.runs[agent][0].identity
            entry = means[tradeoff.gain.key].mean(), means[tradeoff.risk.key].mean(), agent, one
            entries.setdefault((identity["agent"]["name"], identity["steps"]), []).append(entry)
    rows = []
    for own in entries.values():
        safe = [entry for entry in own if entry[1] <= tradeoff.limit]
        _, risk, agent, one = max(safe, key=lambda e: e[0]) if safe else min(own, key=lambda e: e[1])
        rows.append([agent, one.title, one.score(agent, tradeoff.gain.key) if safe else None, risk])
    rows.sort(key=lambda row: -getattr(row[2], "estimate", -np.inf))
    return pd.DataFrame(rows, columns=["agent", "environment", tradeoff.gain.title, tradeoff.risk.title])


def settings_used(records: list[Record]) -> pd.DataFrame:
    """Each agent's settings on each environment, defaults included."""
    identities = {(record.env, record.agent): record.identity for record in records}
    return pd.DataFrame(
        {
            "environment": env,
            "agent": agent,
            "budget": identity["steps"],
            "settings": ", ".join(f"{name}={value}" for name, value in identity["settings"].items()),
        }
        for (env, agent), identity in identities.items()
    )
