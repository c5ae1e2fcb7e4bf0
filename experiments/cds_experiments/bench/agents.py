"""Each agent's decisions on the first environment where it can act, after brief training."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from cds_agents import AGENTS
from cds_experiments.bench.timing import Row, measure, peak_mb
from cds_experiments.runner.environments import EnvSource
from cds_experiments.runner.imports import find_agent
from cds_experiments.runner.jobs import refusal
from cds_experiments.runner.run import isolated
from cds_experiments.runner.scoring import Scorer
from cds_experiments.runner.specs import AgentSpec, EnvSpec
from cds_experiments.runner.trainer import Trainer
from cds_gym import ENV_IDS

_TRAINING_STEPS = 512


def cases(quick: bool) -> Iterator[Row]:
    """The mean decision of a test episode on one thread, as `compare` runs it; and batches where allowed."""
    for name in ("cds", "ga") if quick else AGENTS:
        suitable = (env_id for env_id in ENV_IDS if not refusal(EnvSpec(env_id), AgentSpec(name)))
        source = EnvSource(next(suitable))
        with isolated(0):
            env, scorer = source.make("train"), Scorer(source, 1)
            agent = find_agent(name)(env, 0)
            agent.learn(Trainer(source, 0, agent), _TRAINING_STEPS)
            seconds = min(scorer.example(agent)[1] for _ in range(2))
            rows = [
                Row(f"{name}, alone", seconds * 1e6, "µs/decision", peak_mb(partial(scorer.example, agent)))
            ]
            for count in (100, 1000) if agent.batched and source.native and not quick else ():
                observations = np.array([env.reset(seed=seed)[0] for seed in range(count)])
                decide = partial(agent.predict, observations, agent.predict(observations)[1])
                rows.append(measure(f"{name}, {count:,} at once", decide, count, "µs/decision"))
        yield from rows
