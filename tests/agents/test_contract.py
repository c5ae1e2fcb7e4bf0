"""What every shipped agent promises."""

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecMonitor
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from cds_agents import AGENTS
from cds_experiments.experiment import AgentSpec, EnvSpec, Experiment, run_experiment
from cds_experiments.runner.environments import EnvSource
from cds_experiments.runner.imports import find_agent
from cds_experiments.runner.scoring import Scorer
from cds_experiments.runner.trainer import Trainer
from cds_gym.sb3 import make_vec_env

SETTINGS = {
    "FiberOFDM-v0": {"cycles": 16},
    "FiberWDM-v0": {"cycles": 16, "lightpaths": 3},
    "CognitiveRadio-v0": {"scenario": "paper"},
    "AlgorithmSelection-v0": {"steps": 16},
}
SELECTORS = ("cognitive-learning", "meta-learning", "meta-learning-online", "linucb", "single-best")
HOME = dict.fromkeys(AGENTS, "FiberOFDM-v0") | dict.fromkeys(("ga", "cbr-ga"), "CognitiveRadio-v0")
HOME |= dict.fromkeys(SELECTORS, "AlgorithmSelection-v0")
HOME |= dict.fromkeys(("cds-twin", "ppo-shared", "static"), "FiberWDM-v0")
STEPS = 256


@pytest.fixture(scope="module", params=AGENTS)
def trained(request):
    env_id = HOME[request.param]
    source = EnvSource(env_id, SETTINGS[env_id])
    agent, trainer = find_agent(request.param)(source.make("train"), 1), Trainer(source, 1)
    agent.learn(trainer, STEPS)
    assert trainer.steps <= STEPS
    return agent, source


def test_a_loaded_agent_acts_as_the_saved_one(trained, tmp_path):
    agent, source = trained
    agent.save(tmp_path / "my agent é.npz")
    loaded = type(agent).load(tmp_path / "my agent é.npz", source.make("test"))
    scorer = Scorer(source, 2)
    np.testing.assert_equal(scorer.score(loaded), scorer.score(agent))


def test_scoring_leaves_an_agent_as_it_was(trained):
    agent, source = trained
    scorer, arrays = Scorer(source, 2), {name: array.copy() for name, array in agent.get_arrays().items()}
    both = scorer.score(agent)["return"]
    np.testing.assert_equal(agent.get_arrays(), arrays)
    assert scorer.score(agent, 1)["return"] == pytest.approx(both[:1])


def test_a_truncated_file_is_refused_in_one_line(trained, tmp_path):
    agent, source = trained
    path = tmp_path / "agent.npz"
    agent.save(path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ValueError, match=r"agent\.npz is damaged"):
        type(agent).load(path, source.make("test"))


def test_a_misspelt_setting_is_refused(trained):
    agent, source = trained
    with pytest.raises(ValueError, match="no setting 'lerning_rate'"):
        type(agent)(source.make("train"), lerning_rate=1)


def test_sb3s_evaluate_policy_takes_it(trained):
    agent, source = trained
    envs = VecMonitor(make_vec_env(source.id, 1 + agent.batched, 0, **source.settings))
    returns, _ = evaluate_policy(agent, envs, 2, return_episode_rewards=True)
    assert len(returns) == 2 and np.isfinite(returns).all()
    assert agent.predict(envs.reset()[0])[0] in envs.action_space


@pytest.mark.parametrize("env_id", SETTINGS)
def test_all_agents_of_an_environment_write_the_same_tags(env_id, tmp_path):
    general = ["margin", "ppo"] if env_id == "FiberWDM-v0" else ["ppo", "dqn", "fixed", "random"]
    names = list(dict.fromkeys([*(name for name in AGENTS if HOME[name] == env_id), *general]))
    experiment = Experiment(
        [EnvSpec(env_id, SETTINGS[env_id], "env")], list(map(AgentSpec, names)), STEPS, 1, 1, "test", 0
    )
    runs = run_experiment(experiment, tmp_path, jobs=1).runs
    shared = []
    for name, mean_return in zip(names, runs["mean_return"], strict=True):
        events = EventAccumulator(str(tmp_path / "tensorboard" / "env" / name / "seed-0")).Reload()
        shared.append(
            {
                tag
                for tag in events.Tags()["scalars"]
                if not tag.startswith(("own/", "test/agent/", "train/", "rollout/", "time/"))
            }
        )
        last = events.Scalars("eval/mean_return")[-1]
        assert (last.step, last.value) == (STEPS, pytest.approx(mean_return))
    info = gym.make(env_id, **SETTINGS[env_id])
    info.reset(seed=0)
    keys = info.step(info.action_space.sample())[4]
    assert shared[0] >= {
        "eval/mean_return",
        "eval/oracle_share",
        "test/episode/reward",
        *(f"eval/{key}" for key in keys),
    }
    assert all(tags == shared[0] for tags in shared)
