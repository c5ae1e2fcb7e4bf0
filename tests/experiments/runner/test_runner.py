"""Runs, their seeds and scores, and what a folder accepts."""

import sys
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

from cds_agents import tuned
from cds_agents.agent import Agent
from cds_experiments.experiment import AgentSpec, EnvSpec, Experiment, RunsFailed, run_experiment
from cds_experiments.runner.environments import EnvSource, episode_seeds, run_seeds
from cds_experiments.runner.scoring import Scorer, recovery
from cds_experiments.runner.specs import LIMITS
from cds_experiments.runner.trainer import Trainer, curve_steps

CARTPOLE = EnvSpec("CartPole-v1", {"max_episode_steps": 40})
SMALL = Experiment([CARTPOLE], [AgentSpec("mine:Leaner"), AgentSpec("random")], 200, 2, 4)
SCORES = ["env", "agent", "seed", "train_steps", "mean_return"]


def run(experiment, out="out"):
    return run_experiment(experiment, out, jobs=1)


def snapshot(folder="out"):
    return {
        path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock"
    }


class Echo(gym.Env):
    """Shows its seed and split, pays the action, and ends after seed % 3 + 1 steps."""

    observation_space = gym.spaces.Box(0, 2.0**32, (2,), np.float64)
    action_space = gym.spaces.Discrete(3)

    def __init__(self, split="train"):
        self.split = ["train", "validation", "test"].index(split)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.shown = 0, np.array([self.np_random_seed, self.split], float)
        return self.shown.copy(), {"secret": 1}

    def step(self, action):
        self.steps += 1
        ended = self.steps > self.np_random_seed % 3
        return self.shown.copy(), float(action), ended, False, {"secret": self.steps, "seed": 7, "words": "a"}

    def oracle_return(self):
        return 2.0 * (self.np_random_seed % 3 + 1)

    def evaluate_past(self, task, choice):
        return self.steps


class Watcher(Agent):
    """Always plays 1, and notes in a shared list what it is shown."""

    seen: list = []  # noqa: RUF012

    def act(self, observations, state, starts):
        self.seen.extend((*row, self.evaluate_past is not None) for row in observations.tolist())
        return np.ones(len(starts), int), state


@pytest.fixture
def echo():
    gym.register("Echo-v0", Echo)
    Watcher.seen.clear()
    yield EnvSource("Echo-v0")
    del gym.registry["Echo-v0"]


@pytest.mark.parametrize("batched", [False, True])
def test_scores_have_their_closed_form_however_episodes_are_played(echo, batched, monkeypatch):
    monkeypatch.setattr(Watcher, "batched", batched)
    scores = Scorer(echo, 40).score(Watcher(echo.make("test")))
    lengths = np.array(episode_seeds("test", 40)) % 3 + 1
    expected = {"return": lengths, "oracle_return": 2 * lengths, "length": lengths}
    np.testing.assert_equal(scores, expected | {"secret": (lengths + 1) / 2, "info_seed": np.full(40, 7)})


def test_training_validation_and_test_have_their_own_seeds_and_splits(echo):
    agent, trainer = Watcher(echo.make("train")), Trainer(echo, seed=1)
    trainer.play(agent, 5)
    trainer.validate(agent, 3)
    Scorer(echo, 1).score(agent)
    assert set(Watcher.seen) == {
        (100_000, 0, True),
        *((10**9 + 100_000 + episode, 1, True) for episode in range(3)),
        (3 * 10**9, 2, True),
    }
    assert agent.evaluate_past is None and trainer.steps == 5 + (1 + 2 + 3)


def test_seed_ranges_never_meet_even_at_the_limits():
    last_run = LIMITS["seeds"][1] + LIMITS["first_seed"][1] - 1
    ranges = [run_seeds(purpose, seed) for purpose in ("train", "selection") for seed in (0, 1, last_run)]
    ranges += [episode_seeds(split, LIMITS["test_episodes"][1]) for split in ("validation", "test")]
    ends = [end for one in ranges for end in (one[0], one[-1])]
    assert (np.diff(ends) > 0).all() and ends[-1] < 2**32


def test_training_environments_hide_info_and_keep_their_seeds(echo):
    trainer = Trainer(echo)
    env, envs = trainer.make_env(), trainer.make_vec(2)
    envs.seed(episode_seeds("test", 1)[0])
    observation, info = env.reset(seed=episode_seeds("test", 1)[0])
    assert (observation[0], *envs.reset()[:, 0]) == (0, 1, 2)
    assert info == env.step(0)[4] == {} and envs.step(np.zeros(2, int))[3] == [{}, {}]
    with pytest.raises(ValueError, match="takes no options"):
        env.reset(options={"link": 1})
    assert trainer.steps == 3


def test_a_split_declared_among_an_environments_options_is_passed_too():
    assert EnvSource("NGNLE-v0")._keywords("test") == {"split": "test"}


def test_an_environment_registered_by_hand_reaches_the_workers(workspace):
    gym.register("Short-v0", "gymnasium.envs.classic_control:CartPoleEnv", max_episode_steps=5)
    try:
        experiment = Experiment([EnvSpec("Short-v0")], [AgentSpec("mine:Plain")], 10, 2, 2)
        assert run_experiment(experiment, "out", jobs=2).runs["mean_return"].tolist() == [5, 5]
    finally:
        del gym.registry["Short-v0"]


def test_recovery_counts_steps_until_a_good_one_the_next_change_or_the_end():
    changed = np.array([[0, 1, 0, 0, 0, 1, 0, 1, 1, 0], [0] * 10, [0, 1, 0, 0, 0, 1, 0, 0, 0, 0]], bool).T
    good = np.array([[0, 0, 0, 1, 0, 0, 0, 1, 0, 0], [0] * 10, [0, 0, 0, 0, 1, 0, 0, 0, 0, 0]], bool).T
    running = np.arange(10)[:, None] < [10, 10, 4]
    np.testing.assert_equal(recovery(changed, good, running), [[4, 0, 1], [2, 0, 0], [2 + 2 + 0 + 2, 0, 3]])


def test_curves_have_early_points_and_end_at_the_final_score(workspace):
    assert curve_steps(1_000_000) == [1000, 3000, 10_000, 30_000, 100_000, 300_000]
    assert curve_steps(100_000, dense=True) == [1000, 3000, *range(10_000, 100_000, 10_000)]
    results = run(replace(SMALL, seeds=1, curve_episodes=2))
    curve = results.curves.query("agent == 'mine:Leaner'")
    assert curve[["steps", "episodes"]].to_numpy().tolist() == [[10, 2], [30, 2], [100, 2], [200, 4]]
    assert curve["mean_return"].iloc[-1] == results.runs["mean_return"][0]
    episodes = results.episodes.query("agent == 'mine:Leaner'")
    assert (episodes["seen"] == episodes["length"]).all()
    assert pd.read_csv("out/results.csv")["oracle_share"].isna().all()
    # Scoring along the way does not disturb training.
    unwatched = run(replace(SMALL, seeds=1, curve_episodes=0), "unwatched")
    assert unwatched.episodes.equals(results.episodes) and len(unwatched.curves) == 2


def test_more_seeds_and_agents_keep_the_finished_runs(workspace):
    run(replace(SMALL, seeds=1, agents=SMALL.agents[:1]))
    first = next(Path("out/runs").rglob("*.npz"))
    written = first.stat().st_mtime_ns
    grown = run(SMALL)
    assert first.stat().st_mtime_ns == written
    assert grown.runs[SCORES].equals(run(SMALL, "fresh").runs[SCORES])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"steps": 300}, "steps was 200 and is now 300"),
        ({"test_episodes": 5}, "test_episodes was 4"),
        ({"split": "validation"}, "split was 'test'"),
        ({"seeds": 1}, "seed 1, is not part of this experiment"),
        ({"agents": [AgentSpec("fixed")]}, "is not part of this experiment"),
        ({"environments": [EnvSpec("CartPole-v1", label=CARTPOLE.title)]}, "max_episode_steps was 40"),
    ],
)
def test_other_settings_are_refused_and_nothing_is_lost(workspace, changes, message):
    run(SMALL)
    before = snapshot()
    with pytest.raises(ValueError, match=message):
        run(replace(SMALL, **changes))
    assert snapshot() == before


def test_tuned_settings_lie_under_the_users_and_are_not_mixed(workspace, monkeypatch):
    monkeypatch.setattr(tuned, "FILE", workspace / "tuned.toml")
    tuned.FILE.write_text(
        "[CartPole-v1.fixed]\nepisodes = 2\n"
        "[E.a]\nw = 0\nx = 0\ny = 0\nz = 0\n"
        "[E.short.a]\nx = 1\ny = 1\n[E.ack.a]\ny = 2\n[E.ack.short.a]\nz = 3\n"
    )
    assert tuned.tuned_settings("a", "E", {}, 10**6) == {"w": 0, "x": 0, "y": 0, "z": 0}
    assert tuned.tuned_settings("a", "pkg:E", {"feedback": "ack"}, 10**4) == {"w": 0, "x": 1, "y": 2, "z": 3}
    experiment = replace(
        SMALL, agents=[AgentSpec("fixed"), AgentSpec("fixed", {"episodes": 1}, "own")], seeds=1
    )
    assert [record.identity["settings"] for record in run(experiment).records] == [
        {"episodes": 2},
        {"episodes": 1},
    ]
    tuned.FILE.write_text("")
    with pytest.raises(ValueError, match=r"settings\.episodes was 2 and is now 500"):
        run(experiment)


def test_a_run_that_raises_stops_no_other_and_is_repeated_alone(workspace):
    experiment = replace(SMALL, agents=[AgentSpec("mine:Broken"), AgentSpec("random")])
    with pytest.raises(RunsFailed, match=r"1 of 4 runs failed.*seed 1 .RuntimeError: out of luck") as failed:
        run(experiment)
    assert len(failed.value.results.runs) == len(pd.read_csv("out/results.csv")) == 3
    (note,) = Path("out/failures").rglob("*.txt")
    assert "in learn" in note.read_text()
    Path("mended").touch()
    assert len(run(experiment).runs) == 4 and not note.exists()


def test_a_truncated_run_is_named(workspace):
    run(SMALL)
    path = next(Path("out/runs").rglob("seed-1.npz"))
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ValueError, match=r"seed-1\.npz is damaged.*delete it to repeat that run"):
        run(SMALL)


def test_users_classes_need_no_base_class_and_no_saving(workspace):
    agents = [AgentSpec("mine:Leaner"), AgentSpec("mine:Forgetful"), AgentSpec("mine:Plain", {"push": 0})]
    runs = run(replace(SMALL, agents=agents, seeds=1)).runs
    assert runs["mean_return"][0] == runs["mean_return"][1] and runs["train_steps"].tolist() == [200] * 3
    assert [path.parent.name for path in Path("out/agents").rglob("*.npz")] == ["mine_Leaner"]


def test_agents_have_their_own_counts_environments_and_variants(workspace):
    environments = [
        EnvSpec("CartPole-v1", variants={"brief": {"max_episode_steps": 3}}),
        EnvSpec("CartPole-v1", {"max_episode_steps": 6}, "six"),
        EnvSpec("Blackjack-v1"),
    ]
    agents = [
        AgentSpec("mine:Plain", label="a", steps=7, seeds=1, test_episodes=2, environments=["CartPole-v1"]),
        AgentSpec("random", seeds=1, environments=["six", "Blackjack-v1"]),
    ]
    results = run(Experiment(environments, agents, 50, 3, 4, first_seed=9))
    assert results.runs[["env", "variant", "agent", "seed", "train_steps"]].to_numpy().tolist() == [
        ["CartPole-v1", "", "a", 9, 7],
        ["CartPole-v1", "brief", "a", 9, 7],
        ["six", "", "random", 9, 0],
        ["Blackjack-v1", "", "random", 9, 0],
    ]
    assert results.runs["mean_return"][1:3].tolist() == [3, 6] and len(results.episodes) == 2 + 2 + 4 + 4
    assert "mine" in sys.modules
