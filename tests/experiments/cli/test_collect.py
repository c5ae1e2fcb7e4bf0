"""`cds-gym collect`, read back through Minari."""

from pathlib import Path

import numpy as np
import pytest

from cds_agents import MarginAgent
from cds_experiments import datasets
from cds_experiments.experiment import AgentSpec, EnvSpec, Experiment, run_experiment

minari = pytest.importorskip("minari")


@pytest.fixture(autouse=True)
def runs(workspace, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(workspace / "minari"))
    monkeypatch.setattr(datasets, "HELD_EPISODES", 2)
    environments = [EnvSpec("FiberOFDM-v0", {"cycles": 6}, "link"), EnvSpec("Blackjack-v1")]
    agents = [AgentSpec("margin", environments=["link"]), AgentSpec("random")]
    return run_experiment(Experiment(environments, agents, 0, 2, 1), "out", jobs=1)


def test_the_data_set_replays_in_the_environment_that_minari_recovers(cli, runs):
    assert cli("collect", "out", "--agent", "margin", "--episodes", 3, "--dataset", "link/margin-v0")[0] == 0
    dataset = minari.load_dataset("link/margin-v0")
    assert (dataset.total_episodes, dataset.total_steps) == (3, 18)
    env = dataset.recover_environment()
    agent = MarginAgent(env, **runs.records[0].identity["settings"])
    for seed, episode in enumerate(dataset):
        np.testing.assert_equal(episode.actions, agent.predict(episode.observations[:-1])[0])
        first = env.reset(seed=seed)[0]
        observations, rewards, _, truncations, infos = zip(*map(env.step, episode.actions), strict=True)
        np.testing.assert_equal(episode.observations, [first, *observations])
        np.testing.assert_equal([episode.rewards, episode.truncations], [rewards, truncations])
        np.testing.assert_equal(episode.infos["rate"][1:], [info["rate"] for info in infos])


def test_a_run_is_chosen_by_label_and_seed_and_nothing_is_overwritten(cli):
    command = "collect", "out", "--agent", "random", "--episodes", 3
    assert "choose one with --env: Blackjack-v1, link" in cli(*command, "--dataset", "a-v0")[0]
    assert "seed must be one of 0, 1" in cli(*command, "--dataset", "a-v0", "--env", "link", "--seed", 2)[0]
    assert "error: " in cli(*command, "--dataset", "../a", "--env", "link")[0]
    assert cli(*command, "--dataset", "a-v0", "--env", "link", "--seed", 1)[0] == 0
    assert "exists already" in cli(*command, "--dataset", "a-v0", "--env", "Blackjack-v1")[0]
    assert len({tuple(episode.actions) for episode in minari.load_dataset("a-v0")}) == 3
    assert cli(*command, "--dataset", "b-v0", "--env", "Blackjack-v1")[0] == 0
    assert minari.load_dataset("b-v0")[0].observations.shape[1] == 32 + 11 + 2


def test_a_stopped_collection_leaves_no_data_set(monkeypatch):
    def stop(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(datasets, "play_together", stop)
    with pytest.raises(KeyboardInterrupt):
        datasets.collect("out", "margin", 3, "a-v0")
    assert not Path("minari/a-v0").exists()
