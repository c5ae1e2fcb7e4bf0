"""The runner knows no environment: any spaces and any `info` work, and a `Task` shapes the report."""

import shutil
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from cds_agents import Agent, FixedAgent, PPOAgent, RandomAgent
from cds_experiments.runner.environments import EnvSource, forms_for
from cds_experiments.runner.imports import find_agent
from cds_experiments.runner.scoring import Scorer
from cds_experiments.runner.trainer import Trainer

SPACES = [
    Discrete(3, start=-1),
    MultiDiscrete([[2, 3], [4, 2]], start=[[1, 0], [0, -5]]),
    MultiBinary(3),
    Box(-1, 2, (2, 2)),
    Dict(a=Discrete(3, start=2), b=MultiBinary(2)),
    Dict(a=Discrete(3), b=Tuple([Box(0, 0.1, (2,), np.float64), MultiDiscrete([2, 5])])),
]


class Strict(gym.Env):
    """Takes only legal actions, and gives every kind of `info`. An odd seed's episode has 3 steps, not 2."""

    observation_space = Dict(level=Box(0, 1, (2,)), mode=Discrete(2))

    def __init__(self, space=0):
        self.action_space = SPACES[space]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.odd, self.shared = 0, self.np_random_seed % 2, np.zeros(4)
        return {"level": np.zeros(2, np.float32), "mode": 0}, {}

    def step(self, action):
        assert action in self.action_space
        self.steps += 1
        self.shared[:] = np.arange(4) * self.steps
        ended = self.steps == 2 + self.odd
        info = {"array": self.shared, "growing": [1, 3] * self.steps, "mixed": 0.25 if self.odd else 0}
        info |= {"parts": {"inner": self.steps}, "words": ["a"], "none": None} | (
            {"last": 5} if ended else {}
        )
        return {"level": np.zeros(2, np.float32), "mode": 1}, 1.0, ended, False, info


@pytest.fixture(autouse=True)
def strict():
    gym.register("Strict-v0", Strict, disable_env_checker=True)
    yield
    del gym.registry["Strict-v0"]


@pytest.mark.parametrize("space", range(len(SPACES)))
@pytest.mark.parametrize("kind", [PPOAgent, FixedAgent, RandomAgent])
def test_the_baselines_act_legally_in_any_space(kind, space):
    source = EnvSource("Strict-v0", {"space": space})
    agent = kind(source.make("train"))
    agent.learn(Trainer(source), 32)
    assert Scorer(source, 2).score(agent)["return"].tolist() == [2, 3]


@pytest.mark.parametrize("batched", [False, True])
def test_any_numeric_info_has_its_mean(batched, monkeypatch):
    monkeypatch.setattr(RandomAgent, "batched", batched)
    source = EnvSource("Strict-v0")
    agent, scorer = RandomAgent(source.make("test")), Scorer(source, 4)  # as many as the array has entries
    means = {
        "array": [2.25, 3],
        "growing": [2, 2],
        "mixed": [0, 0.25],
        "parts/inner": [1.5, 2],
        "last": [5, 5],
    }
    means |= {"return": [2, 3], "oracle_return": [np.nan] * 2, "length": [2, 3]}
    np.testing.assert_equal(scorer.score(agent), {key: values * 2 for key, values in means.items()})
    assert scorer.example(agent)[0]["episode/array/max"].tolist() == [3, 6]


def test_an_agent_gets_the_form_that_it_supports_or_a_refusal():
    class Continuous(Agent):
        action_spaces = (Box,)

    forms = [forms_for(find_agent(name)) for name in ("ppo", "dqn", "scann", "single-best")]
    assert [*forms, forms_for(Continuous)] == [(), ("discrete",), ("discrete",), ("blind",), ("box",)]
    with pytest.raises(ValueError, match=r"Continuous needs Box actions, not Discrete\(2\)"):
        Continuous(gym.make("CartPole-v1"))


def test_the_example_environment_gets_default_agents_and_its_own_report(cli, caplog):
    shutil.copy(Path(__file__).parents[3] / "examples" / "own_environment.py", ".")
    options = "--steps", 1000, "--seeds", 1, "--episodes", 8, "--jobs", 1, "--out", "out"
    try:
        code, printed = cli("compare", "own_environment:PowerAllocation-v0", *options)
    finally:
        del sys.modules["own_environment"], gym.registry["PowerAllocation-v0"]
    assert code == 0 and "rate (bit/s/Hz)" in printed and "needs Discrete actions" in caplog.text
    runs = pd.read_csv("out/results.csv", index_col="agent")
    assert list(runs.index) == ["ppo", "fixed", "random"] and runs["oracle_share"].between(0.1, 1).all()
    assert runs["mean_return"].tolist() == pytest.approx(
        (64 * (runs["rate"] - 2 * 4 * runs["power"])).tolist()
    )
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "power per carrier (W)" in page and "Recovery from each fade" in page
    assert "Dotted lines: fades" in page and "outage" not in page.lower()
