"""Saved agents scored again on the same episodes, with other settings."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cds_agents import AGENTS
from cds_agents.agent import Agent
from cds_experiments.analysis import interval
from cds_experiments.runner.environments import EnvSource, forms_for
from cds_experiments.runner.folder import read_settings
from cds_experiments.runner.imports import agent_for, allow_imports, code_names, find_agent
from cds_experiments.runner.inputs import agent_inputs, changed, measured_inputs, named_inputs
from cds_experiments.runner.jobs import place_of
from cds_experiments.runner.records import KIND, MAIN, Record, load_records
from cds_experiments.runner.run import isolated
from cds_experiments.runner.scoring import Columns, Scorer, summarise
from cds_experiments.runner.specs import LIMITS, EnvSpec
from cds_experiments.runner.workers import Failure, Tell, finish
from cds_gym._support.checks import one_of, whole
from cds_gym._support.progress import track
from cds_gym.spec import Problem

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Replay:
    """One saved agent, and the environment to score it on."""

    record: Record
    agent_class: Any
    saved: Path
    settings: dict[str, Any]
    episodes: int
    edited: str = ""  # the files and code that have changed since the run

    def load(self) -> tuple[Agent, EnvSource]:
        """The agent, and the form of the environment that it plays."""
        identity = self.record.identity
        agent_class = agent_for(self.agent_class, identity["settings"])
        source = EnvSource(identity["env"]["id"], self.settings, forms_for(agent_class))
        with source.make(identity["split"]) as env:
            problem = Problem.of(env)
        return agent_class.load(self.saved, problem), source


def replay(replays: list[Replay], jobs: int | None = None) -> pd.DataFrame:
    """A row for each of `saved_runs` and episode, with its `stored_return` and its new `return`.

    The column `edited` names the files and code that have changed since the run.
    """
    frames = []
    for one, outcome in track(finish(_score, replays, jobs=jobs), "replays", len(replays)):
        record = one.record
        if isinstance(outcome, Failure):
            raise ValueError(f"{record.agent} on {record.env}, seed {record.seed}: {outcome.reason}")
        stored = {
            f"stored_{name}": record.episodes[MAIN][name][: one.episodes]
            for name in ("return", "oracle_return")
        }
        keys = {"env": record.env, "agent": record.agent, "seed": record.seed, "episode": range(one.episodes)}
        frames.append(pd.DataFrame(keys | stored | outcome | {"seeded": record.seeded, "edited": one.edited}))
    return pd.concat(frames).sort_values(["env", "agent", "seed", "episode"], ignore_index=True)


def saved_runs(
    folder: str | Path,
    changes: Mapping[str, Any] | None = None,
    episodes: int | None = None,
    agents: Collection[str] = (),
    environments: Collection[str] = (),
    seeds: int | None = None,
    allowed: Collection[str] = (),
) -> list[Replay]:
    """The chosen runs in `folder`, ready to play again with `changes` to their environments' settings.

    `agents` and `environments` choose by label, and `seeds` and `episodes` take the first so many. A stored
    `module:name` is imported only if `allowed`, `agents` or `changes` names it too.
    """
    folder, changes = Path(folder), dict(changes or {})
    read_settings(folder, KIND)
    records = load_records(folder)
    for kind, chosen in (("env", environments), ("agent", agents)):
        for label in chosen:
            one_of(f"each chosen {kind}", label, dict.fromkeys(getattr(record, kind) for record in records))
        records = [record for record in records if not chosen or getattr(record, kind) in chosen]
    if seeds is not None:
        firsts = sorted({record.seed for record in records})[: whole("seeds", seeds, *LIMITS["seeds"])]
        records = [record for record in records if record.seed in firsts]
    if not records:
        raise ValueError(f"{folder} holds no finished run")
    named = {*allowed, *agents, *code_names(changes)}
    replays, edits = [], {}
    for record in records:
        one, key = _prepare(folder, record, changes, episodes, named), (record.env, record.agent)
        if key not in edits:
            edits[key] = _edits(one, changes)
            if edits[key]:
                log.warning("Changed since %s ran on %s: %s", record.agent, record.env, edits[key])
        replays.append(replace(one, edited=edits[key]))
    return replays


def compare_with_stored(episodes: pd.DataFrame) -> pd.DataFrame:
    """For each agent on one environment, its replayed scores beside the stored ones on the same episodes."""
    rows = []
    for agent, own in episodes.groupby("agent"):
        old = summarise({name: own[f"stored_{name}"] for name in ("return", "oracle_return")})
        new = summarise({name: own[name] for name in ("return", "oracle_return")})
        # The same agents play both times, so seeds are paired as well as episodes.
        returns = own.pivot(index="seed", columns="episode", values=["return", "stored_return"])
        change = (returns["return"] - returns["stored_return"]).to_numpy()
        rows.append(
            {
                "agent": agent,
                "seeds": own["seed"].nunique(),
                "episodes": change.shape[1],
                "stored return": old["mean_return"],
                "return": new["mean_return"],
                "change": interval(
                    (change if own["seeded"].all() else change[0]) / (abs(old["mean_return"]) or np.nan)
                ),
                "stored share": old["oracle_share"],
                "share": new["oracle_share"],
                "edited since the run": own["edited"].iloc[0] or None,
            }
        )
    table = pd.DataFrame(rows).sort_values("stored return", ascending=False)
    return table.assign(rank=table["return"].rank(ascending=False, method="min").astype("Int64"))


def _prepare(
    folder: Path, record: Record, changes: dict[str, Any], episodes: int | None, named: set[str]
) -> Replay:
    env, name = record.identity["env"], record.identity["agent"]["name"]
    settings = env["settings"] | changes
    wanted = [*code_names([settings, record.identity["settings"]])]
    wanted += [env["id"]] * (":" in env["id"]) + [name] * (name not in AGENTS)
    if refused := [code for code in wanted if code not in named]:
        raise ValueError(
            f"{record.agent} on {record.env} needs the code {refused[0]!r}, but stored runs import none; "
            f"if you trust that code, add --import {refused[0]}"
        )
    allow_imports(wanted)
    path = folder / "agents" / f"{place_of(record.env, record.agent, record.seed)}.npz"
    if not path.exists():
        raise ValueError(f"{record.agent} has no saved agent at {path}; choose the others with --agents")
    stored = len(record.episodes[MAIN]["return"])
    count = stored if episodes is None else min(whole("episodes", episodes, *LIMITS["test_episodes"]), stored)
    return Replay(record, find_agent(name), path.resolve(), settings, count)


def _edits(one: Replay, changes: dict[str, Any]) -> str:
    """Which of the run's inputs that the replay uses too are no longer the same."""
    identity = one.record.identity
    stored = identity["env"]["settings"]
    env = EnvSpec(identity["env"]["id"], {key: value for key, value in stored.items() if key not in changes})
    EnvSource(env.id, one.settings).make(identity["split"]).close()  # refuses wrong settings, and imports
    present = agent_inputs(identity["agent"]["name"], one.agent_class, identity["settings"])
    present |= named_inputs(env)
    if env.settings == stored:
        present |= measured_inputs(env, identity["split"])
    return ", ".join(name for name in changed(identity["inputs"], present) if name in present)


def _score(one: Replay, _: Tell) -> Columns:
    agent, source = one.load()
    scorer = Scorer(source, one.episodes, one.record.identity["split"])
    with isolated(one.record.seed):
        return scorer.score(agent)
