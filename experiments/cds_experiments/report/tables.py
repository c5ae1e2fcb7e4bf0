"""The report's tables, other than the leaderboard."""

import json

import numpy as np
import pandas as pd

from cds_experiments.analysis import ratio_interval
from cds_experiments.report.comparison import Comparison
from cds_experiments.runner.records import Record

OUTAGE_LIMIT = 0.01
_SHOWN_ELSEWHERE = ["mean_return", "oracle_share", "reroutes", "recoveries", "recovery_cycles"]


def overview(standings: list[Comparison]) -> pd.DataFrame:
    """Each agent's score on each environment and variant."""
    agents = dict.fromkeys(agent for one in standings for agent in one.runs)
    rows = [
        [agent, *(one.score(agent).estimate if agent in one.runs else None for one in standings)]
        for agent in agents
    ]
    return pd.DataFrame(rows, columns=["agent", *(f"{one.title}: {one.metric_name}" for one in standings)])


def leads(standings: Comparison) -> pd.DataFrame:
    """Each agent against the leader and against the next agent."""
    order, differences = list(standings.runs), standings.differences
    return pd.DataFrame(
        {
            "agent": agent,
            "against the first": differences.get((agent, order[0])),
            "against the next": differences.get((agent, following)),
            "clearly beats": ", ".join(standings.beaten_by(agent)),
        }
        for agent, following in zip(order, [*order[1:], ""], strict=True)
    )


def all_pairs(standings: list[Comparison]) -> pd.DataFrame:
    """Every paired difference of the experiment."""
    return pd.DataFrame(
        {"env": one.title, "metric": one.metric, "first": first, "second": second, "difference": difference}
        for one in standings
        for (first, second), difference in one.differences.items()
    )


def recoveries(standings: Comparison) -> pd.DataFrame:
    """Cycles spent for each reroute, and the share of reroutes that ended in recovery."""
    rows = []
    for agent in standings.runs:
        reroutes, recovered, cycles = (
            standings.scores(agent, name) for name in ("reroutes", "recoveries", "recovery_cycles")
        )
        if reroutes.any():
            spent = ratio_interval(cycles, reroutes)
            rows.append({"agent": agent, "cycles": spent, "recovered": recovered.sum() / reroutes.sum()})
    return pd.DataFrame(rows)


def other_means(standings: Comparison) -> pd.DataFrame:
    """The means of the environment's `info` and of the agents' counters."""
    return pd.DataFrame(
        {"agent": agent, **means.drop(columns=_SHOWN_ELSEWHERE, errors="ignore").mean()}
        for agent, means in standings.means.items()
    ).dropna(axis="columns", how="all")


def costs(standings: Comparison) -> pd.DataFrame:
    """Times for one decision and for one run."""
    rows = []
    for agent, runs in standings.runs.items():
        facts = pd.DataFrame(run.facts for run in runs).median()
        parts = {f"{part} (s)": facts[f"{part}_seconds"] for part in ("learner", "env", "evaluation")}
        rows.append({"agent": agent, "decision (µs)": facts["decision_us"], **parts})
    return pd.DataFrame(rows)


def by_outage_cost(standings: list[Comparison]) -> list[list[Comparison]]:
    """Groups of standings on problems that differ in `outage_cost` alone, and so share their links."""
    groups: dict[str, list[Comparison]] = {}
    for one in standings:
        if one.has("net_rate", "outage"):
            env = one.records[0].identity["env"]
            settings = env["settings"] | env["variants"].get(one.variant, {}) | {"outage_cost": None}
            groups.setdefault(json.dumps([env["id"], settings], sort_keys=True), []).append(one)
    return list(groups.values())


def safest_rates(group: list[Comparison]) -> pd.DataFrame:
    """For each kind of agent and step budget, its entry with the best net rate within `OUTAGE_LIMIT`."""
    entries: dict[tuple[str, int], list[tuple[float, float, str, Comparison]]] = {}
    for one in group:
        for agent, means in one.means.items():
            identity = one.runs[agent][0].identity
            entry = means["net_rate"].mean(), means["outage"].mean(), agent, one
            entries.setdefault((identity["agent"]["name"], identity["steps"]), []).append(entry)
    rows = []
    for own in entries.values():
        safe = [entry for entry in own if entry[1] <= OUTAGE_LIMIT]
        _, outage, agent, one = max(safe, key=lambda e: e[0]) if safe else min(own, key=lambda e: e[1])
        rate = one.score(agent, "net_rate") if safe else None
        rows.append({"agent": agent, "environment": one.title, "net rate": rate, "outage": outage})
    return pd.DataFrame(sorted(rows, key=lambda row: -getattr(row["net rate"], "estimate", -np.inf)))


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
