"""Tune the leaderboard's baselines on validation episodes, and write the results into the shipped tuned.toml.

    python experiments/leaderboard/tune.py OUT [WORD ...]

With words, only the tables whose name holds them all are tuned, such as `NGNLE-v0 ack`. It resumes.
"""

import sys
from collections.abc import Iterator
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Any

import tomlkit
from filelock import FileLock

from cds_agents import tuned
from cds_experiments.experiment import EnvSpec
from cds_experiments.runner.environments import EnvSource
from cds_experiments.runner.imports import find_agent
from cds_experiments.runner.scoring import Scorer
from cds_experiments.tuning import Tuning, tune
from cds_gym._support.storage import atomic

Factors = dict[str, list[Any]]
EPISODES = 200

PPO: Factors = {
    "learning_rate": [1.5e-3, 3e-3, 6e-3],
    "gamma": [0.7, 0.8, 0.9],
    "ent_coef": [0.003, 0.01, 0.03],
    "gae_lambda": [0.3, 0.5, 0.8],
}
SHORT_PPO: Factors = PPO | {"learning_rate": [2e-3, 5e-3, 1e-2], "gamma": [0.5, 0.7, 0.85]}
ACK_PPO: Factors = PPO | {"gamma": [0.8, 0.9, 0.95], "gae_lambda": [0.5, 0.8, 0.95]}
FEW_PPO: Factors = {
    "learning_rate": [2e-3, 5e-3, 1.2e-2],
    "gamma": [0.3, 0.6, 0.85],
    "gae_lambda": [0.3, 0.6, 0.9],
    "n_epochs": [4, 10, 20],
}
LIVE_PPO: Factors = {key: FEW_PPO[key] for key in ("learning_rate", "gamma", "n_epochs")}
LIVE_PPO |= {"n_steps": [32, 64, 128]}
DQN: Factors = {
    "learning_rate": [1e-3, 2e-3, 5e-3],
    "gamma": [0.7, 0.8, 0.9],
    "n_steps": [1, 2, 3],
    "target_update": [10, 25, 60],
}
RECURRENT: Factors = {"learning_rate": [3e-3, 8e-3], "gamma": [0.8, 0.9], "gae_lambda": [0.5, 0.8]}
ACK_RECURRENT: Factors = RECURRENT | {"gamma": [0.85, 0.93], "gae_lambda": [0.7, 0.9]}


# `ppo-stacked` searches its history in place of the entropy's weight.
STACKED: Factors = {key: PPO[key] for key in ("learning_rate", "gamma", "gae_lambda")} | {
    "history": [1, 2, 4]
}
ACK_STACKED: Factors = {key: ACK_PPO.get(key, [3, 6, 12]) for key in STACKED}
RELU, TANH = {"activation": "relu"}, {"activation": "tanh"}
# For each table of tuned.toml under an environment: factors, other settings, steps of a run, and seeds.
LEARNERS: dict[str, tuple[Factors, dict[str, Any], int, int]] = {
    "ppo": (PPO, RELU, 300_000, 1),
    "short.ppo": (SHORT_PPO, TANH, 10_000, 2),
    "dqn": (DQN, {}, 150_000, 1),
    "ack.ppo": (ACK_PPO, {}, 150_000, 1),
    "recurrent-ppo": (RECURRENT, {}, 50_000, 1),
    "ack.recurrent-ppo": (ACK_RECURRENT, {}, 50_000, 1),
}
FIBER_LEARNERS = {  # for the suite's other tasks
    "ppo-stacked": (STACKED, RELU, 300_000, 1),
    "ack.ppo-stacked": (ACK_STACKED, RELU, 150_000, 1),
    "safe.ppo": (PPO, RELU, 300_000, 1),
    "few.ppo": (FEW_PPO, TANH, 2000, 3),
    "lifelong.ppo": (LIVE_PPO, {"n_envs": 1}, 4096, 1),
}

AIMD: Factors = {
    "focus": [0, 1, 2, 3, 4],
    "raise_steps": [1, 2, 3, 4, 6, 8],
    "patience": [1, 2, 3, 4, 6, 9, 13, 20],
    "cut": [0.02, 0.04, 0.06, 0.08, 0.1, 0.15, 0.25],
    "slow_start": [0, 2, 4, 6, 8],
}
MARGIN: Factors = {
    "margin": [0.03, 0.05, 0.07, 0.09, 0.12, 0.15, 0.2, 0.3, 0.45],
    "gain": [8.0, 12.0, 16.0, 20.0, 25.0, 32.0, 40.0, 60.0],
    "least_raise": [1, 2, 3, 4, 5],
    "least_cut": [1, 2, 3, 4, 6],
    "outage_cut": [0, 2, 4, 6, 8],
    "cheap_focus": [2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0],
    "dear_focus": [0.6, 1.0, 1.4, 1.8, 2.2, 2.6, 3.0],
}
RULES = {"aimd": AIMD, "margin": MARGIN}
TABLES = [
    f"{env_id}.{key}" for env_id in ("FiberOFDM-v0", "NGNLE-v0") for key in (*RULES, "ack.aimd", *LEARNERS)
]
TABLES += [f"FiberOFDM-v0.{key}" for key in ("safe.aimd", "safe.margin", *FIBER_LEARNERS)]
SETTINGS: dict[str, dict[str, Any]] = {"ack": {"feedback": "ack"}, "safe": {"outage_cost": 10}}


def descend(source: EnvSource, name: str, factors: Factors) -> tuple[dict[str, Any], int]:
    """Coordinate descent from the agent's defaults until nothing improves. Also counts the trials."""
    scorer = Scorer(source, 2 * EPISODES, "validation")
    make = partial(find_agent(name), source.make("validation"))
    score = cache(lambda **settings: scorer.score(make(**settings))["return"].mean())
    best, before = asdict(make().settings), None
    while best != before:
        before = best
        for key, levels in factors.items():
            best = max([best, *(best | {key: level} for level in levels)], key=lambda trial: score(**trial))
    return best, score.cache_info().misses


def tunings(out: Path, words: list[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each table's name, and its tuned settings."""
    for table in TABLES:
        if not all(word in table.split(".") for word in words):
            continue
        (env_id, _, key), agent = table.partition("."), table.rpartition(".")[2]
        env = EnvSpec(
            env_id, SETTINGS.get(key.partition(".")[0], {}), lifelong=32 if "lifelong" in key else None
        )
        if agent in RULES:
            best, trials = descend(EnvSource(env_id, env.settings), agent, RULES[agent])
            print(f"{table}: {trials} trials")
        else:
            factors, fixed, steps, seeds = (LEARNERS | FIBER_LEARNERS)[key]
            best = tune(Tuning(env, agent, factors, fixed, steps, seeds, EPISODES), out / table).settings
        yield table, best


def store(table: str, settings: dict[str, Any]) -> None:
    """Replace one table of tuned.toml."""
    with FileLock(tuned.FILE.with_suffix(".lock")), atomic(tuned.FILE) as draft:
        document = tomlkit.parse(tuned.FILE.read_text(encoding="utf-8"))
        *parents, agent = table.split(".")
        parent: Any = document
        for key in parents:
            parent = parent.setdefault(key, tomlkit.table(is_super_table=True))
        parent[agent] = settings
        draft.write_text(tomlkit.dumps(document), encoding="utf-8")


if __name__ == "__main__":
    for result in tunings(Path(sys.argv[1]), sys.argv[2:]):
        store(*result)
