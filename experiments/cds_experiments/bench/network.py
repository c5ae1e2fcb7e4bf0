"""FiberWDM-v0: batches, large networks, the reference planner and the twin."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import gymnasium as gym

from cds_agents.wdm.twin import TwinAgent
from cds_experiments.bench.envs import batch_stepping, stepping
from cds_experiments.bench.timing import Row, measure

ID = "FiberWDM-v0"


def cases(quick: bool) -> Iterator[Row]:
    """Under random actions. A pair is a lightpath and one that shares a fibre with it, or itself."""
    batch = batch_stepping(ID, 256, 32)
    yield measure("32 lightpaths × 256", batch, 256 * 32 * 32, "ns/lightpath-step").under(50)
    for count in (32,) if quick else (32, 1000, 4000):
        env: Any = gym.make(ID, lightpaths=count).unwrapped
        pairs = env.rules.noise.cross.nnz + count
        yield measure(f"{count:,} lightpaths, {pairs:,} pairs", stepping(env, 32), 32 * pairs, "ns/pair")
        if count <= 1000:
            yield measure("  the reference planner", env.oracle_return, 1, "ms/episode")
            observation, twin = env.reset(seed=0)[0], TwinAgent(env)
            deciding = partial(twin.predict, observation, twin.predict(observation)[1])
            yield measure("  cds-twin", deciding, 1, "µs/decision")
