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

from cds_agents.adapters import as_agent
from cds_agents.agent import Agent
from cds_experiments.runner.jobs import Job, source_for
from cds_experiments.runner.records import MAIN, Record
from cds_experiments.runner.scoring import Oracle, Scorer, summarise
from cds_experiments.runner.trainer import Trainer, curve_steps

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


def run_job(job: Job) -> tuple[Record, bytes | None]:
    """Train and score. Returns the record, and the saved agent's file if the agent can be saved."""
    if ":" not in job.env.id:  # a module that the id names registers it itself
        gym.registry.setdefault(job.registration.id, job.registration)
    agent_class, steps = as_agent(job.agent_class), job.agent.steps or 0
    source = source_for(job.env, agent_class)
    curve: list[dict[str, float]] = []
    began, scoring_seconds = time.perf_counter(), 0.0

    def score_point() -> None:
        nonlocal scoring_seconds
        paused = time.perf_counter()
        scores = scorer.score(agent, None if agent.batched and source.native else job.curve_episodes)
        curve.append({"steps": trainer.steps, "episodes": len(scores["return"]), **summarise(scores)})
        scoring_seconds += time.perf_counter() - paused

    with isolated(job.seed):
        scorer = _scorer(job, agent_class, MAIN)
        scoring_seconds += time.perf_counter() - began
        agent = agent_class(scorer.player.solo.env, job.seed, **job.agent.settings)
        trainer = Trainer(
            source, job.seed, agent, curve_steps(steps) if job.curve_episodes else [], score_point
        )
        if steps:
            agent.learn(trainer, steps)
    trained = time.perf_counter()
    agent, saved = _saved_and_loaded(agent, learned=trainer.steps > 0)
    episodes = {}
    for variant in (MAIN, *job.env.variants):
        with isolated(job.seed):
            episodes[variant] = (scorer if variant == MAIN else _scorer(job, agent_class, variant)).score(
                agent
            )
    with isolated(job.seed):
        example, decision_seconds = scorer.example(agent)
    last = {"steps": trainer.steps, "episodes": len(scorer.seeds), **summarise(episodes[MAIN])}
    facts = {
        "train_steps": trainer.steps,
        "decision_us": decision_seconds * 1e6,
        "env_seconds": trainer.env_seconds,
        "learner_seconds": trained - began - scoring_seconds - trainer.env_seconds,
        "evaluation_seconds": scoring_seconds + time.perf_counter() - trained,
    }
    points = [point for point in curve if point["steps"] < trainer.steps] + [last]
    logged = {tag: np.array(rows) for tag, rows in trainer.records.items()}
    return Record(
        job.identity, job.seed, facts, points, episodes, example, logged, list(scorer.counters)
    ), saved


def _scorer(job: Job, agent_class: type[Agent], variant: str) -> Scorer:
    source, episodes = (
        source_for(job.env, agent_class, job.env.variants.get(variant)),
        job.agent.test_episodes,
    )
    assert episodes is not None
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
