"""One run, from training to its scores. It reads and keeps no file, so any worker can do it."""

import random
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from threadpoolctl import threadpool_limits

from cds_agents import AGENTS
from cds_agents.agent import Agent
from cds_experiments.runner.imports import agent_for
from cds_experiments.runner.inputs import refuse_other_files
from cds_experiments.runner.jobs import Job, source_for
from cds_experiments.runner.records import MAIN, Record
from cds_experiments.runner.scoring import Columns, Oracle, Scorer, summarise
from cds_experiments.runner.trainer import Trainer, curve_steps
from cds_experiments.runner.training.lifelong import LiveEnv, live
from cds_experiments.runner.training.log import TrainingLog
from cds_experiments.runner.workers import Tell
from cds_gym.spec import Problem

# Stable-Baselines3 draws from global generators, so runs on threads of one worker would disturb each other.
_ONE_AT_A_TIME = threading.Lock()
_oracles: dict[tuple[str, str, str, int], Oracle] = {}


@contextmanager
def isolated(seed: int) -> Iterator[None]:
    """Seeded global generators and single-threaded libraries, so that a seed gives the same run anywhere."""
    with _ONE_AT_A_TIME, threadpool_limits(1):
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002 (for users' agents that draw from it)
        if "torch" in sys.modules:
            sys.modules["torch"].manual_seed(seed)
        yield


def run_job(job: Job, tell: Tell) -> tuple[Record, bytes | None]:
    """Train and score. Returns the record, and the saved agent's file if the agent can be saved."""
    if ":" not in job.env.id:  # a module that the id names registers it itself
        gym.registry.setdefault(job.registration.id, job.registration)
    agent_class, budget = agent_for(job.agent_class, job.agent.settings), job.agent.steps or 0
    refuse_other_files(job.env, job.identity["inputs"])
    curve: list[dict[str, float]] = []
    scoring_seconds = 0.0

    def score_point() -> None:
        nonlocal scoring_seconds
        paused = time.perf_counter()
        curve.append(_point(scorer.score(agent, None if cheap else job.curve_episodes), log.steps))
        log.hold(_tagged(curve[-1], scorer))
        scoring_seconds += time.perf_counter() - paused

    with isolated(job.seed):
        began, log = time.perf_counter(), TrainingLog(budget, tell)
        scorer = _scorer(job, agent_class, MAIN)
        cheap = agent_class.batched and scorer.player.source.native
        points = curve_steps(budget, dense=cheap) if job.curve_episodes else []
        live_env = LiveEnv(scorer.player.solo.env, scorer.seeds) if job.env.lifelong else None
        trainer = Trainer(live_env or scorer.player.source, job.seed, None, points, score_point, log)
        scoring_seconds += time.perf_counter() - began
        with trainer.lent() as training:
            agent = agent_class(Problem.of(scorer.player.solo.env), job.seed, **job.agent.settings)
            trainer.agent = agent
            if live_env:
                live(agent, training, budget)
            elif budget:
                agent.learn(training, budget)
    trained = time.perf_counter()
    log.send()
    # A user's `learn` that took nothing from `training` has learned from something else.
    uncounted = trainer.bypassed or (job.trains and not log.steps and job.agent.name not in AGENTS)
    agent, saved = _saved_and_loaded(agent, learned=uncounted or log.steps > 0)
    episodes = {MAIN: scorer.columns(live_env.rollouts)} if live_env else {}
    for variant in [name for name in (MAIN, *job.env.variants) if name not in episodes]:
        with isolated(job.seed):
            own = scorer if variant == MAIN else _scorer(job, agent_class, variant)
            episodes[variant] = own.score(agent)
    with isolated(job.seed):
        example, decision_seconds = scorer.example(agent)
    refuse_other_files(job.env, job.identity["inputs"])
    last = max(budget, log.steps) if uncounted else log.steps
    curve = [*(point for point in curve if point["steps"] < last), _point(episodes[MAIN], last)]
    for step in sorted({last, max(last, budget)}):  # an agent that stops early shows as a level line
        for tag, value in _tagged(curve[-1], scorer).items():
            log.add(tag, value, step)
    facts = {
        "train_steps": np.nan if uncounted else log.steps,
        "decision_us": decision_seconds * 1e6,
        "env_seconds": log.env_seconds,
        "learner_seconds": trained - began - scoring_seconds - log.env_seconds,
        "evaluation_seconds": scoring_seconds + time.perf_counter() - trained,
    }
    logged = {tag: np.array(rows) for tag, rows in log.scalars.items()}
    record = Record(job.identity, job.seed, facts, curve, episodes, example, logged, list(scorer.counters))
    return record, saved


def _point(scores: Columns, steps: int) -> dict[str, float]:
    return {"steps": steps, "episodes": len(scores["return"]), **summarise(scores)}


def _tagged(point: dict[str, float], scorer: Scorer) -> dict[str, float]:
    names = [name for name in point if name not in ("steps", "episodes", "oracle_return")]
    return {f"{'own' if name in scorer.counters else 'eval'}/{name}": point[name] for name in names}


def _scorer(job: Job, agent_class: type[Agent], variant: str) -> Scorer:
    source = source_for(job.env, agent_class, job.env.variants.get(variant))
    episodes = job.identity["test_episodes"]
    for stale in [key for key in _oracles if key[0] != job.launch]:
        del _oracles[stale]
    key = job.launch, job.env.title, variant, episodes
    scorer = Scorer(source, episodes, job.split, _oracles.get(key))
    _oracles[key] = scorer.oracle
    return scorer


def _saved_and_loaded(agent: Any, learned: bool) -> tuple[Agent, bytes | None]:
    """The agent as a later `load` gives it, so that the scores are the file's.

    One that has learned but has nothing to save is scored as it stands.
    """
    if learned and type(agent).save is Agent.save and not agent.get_arrays():
        return agent, None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "agent.npz")
        agent.save(path)
        return (type(agent).load(path, agent.problem), path.read_bytes()) if path.exists() else (agent, None)
