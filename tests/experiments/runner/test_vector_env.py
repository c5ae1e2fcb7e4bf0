"""`training.make_vector_env`, as Gymnasium's wrappers and a CleanRL-style script use it."""

import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from cds_experiments.experiment import AgentSpec, EnvSpec, Experiment, run_experiment
from cds_experiments.runner.environments import EnvSource
from cds_experiments.runner.trainer import Trainer


@pytest.mark.parametrize(
    "source", [EnvSource("FiberOFDM-v0", {"cycles": 4}), EnvSource("CartPole-v1", {"max_episode_steps": 4})]
)
@pytest.mark.parametrize(("mode", "calls"), [("NextStep", 9), ("SameStep", 8)])
def test_it_counts_and_logs_what_gymnasiums_statistics_see(source, mode, calls):
    trainer = Trainer(source, seed=2)
    envs = gym.wrappers.vector.RecordEpisodeStatistics(trainer.make_vector_env(3, mode))
    first, _ = envs.reset(seed=3 * 10**9)
    np.testing.assert_equal(first, [source.make("train").reset(seed=200_000 + copy)[0] for copy in range(3)])
    for _ in range(calls):
        info = envs.step(envs.action_space.sample())[4]
        assert info.keys() <= {"episode", "_episode", "final_obs", "_final_obs"}
    assert trainer.steps == 2 * 4 * 3
    np.testing.assert_allclose(trainer.log.episodes, [(total, 4) for total in envs.return_queue])


def test_the_cleanrl_example_learns(workspace):
    shutil.copy(Path(__file__).parents[3] / "examples" / "cleanrl_ppo.py", ".")
    agents = [AgentSpec("cleanrl_ppo:CleanPPO", {"gamma": 0.99, "gae_lambda": 0.95}), AgentSpec("random")]
    experiment = Experiment(
        [EnvSpec("CartPole-v1", {"max_episode_steps": 100})], agents, 4096, 1, 8, "validation", 0
    )
    runs = run_experiment(experiment, "out", jobs=1).runs
    assert runs["mean_return"][0] > 2 * runs["mean_return"][1] and 3700 < runs["train_steps"][0] < 4096
