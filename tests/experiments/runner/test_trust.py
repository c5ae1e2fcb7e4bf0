"""Stale inputs, hidden answers and uncounted steps never pass for results; refusals come before training."""

import copy
import gc
import importlib
import sys
import types
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from cds_agents import Agent, MarginAgent
from cds_experiments.experiment import AgentSpec, EnvSpec, Experiment, RunsFailed, run_experiment
from cds_experiments.runner.environments import EnvSource
from cds_experiments.runner.jobs import plan
from cds_experiments.runner.replay import replay, saved_runs
from cds_experiments.runner.rollout import Player
from cds_experiments.runner.scoring import Oracle
from cds_experiments.runner.trainer import Trainer
from cds_experiments.runner.workers.cluster import _install

FILES = {
    "lab.py": """
import gymnasium as gym, pathlib, gains
from cds_gym.spec import NoOracleError

class Lab(gym.Env):
    observation_space = gym.spaces.Discrete(1)

    def __init__(self, data="first.txt", actions=2, length=2, oracle="none"):
        self.action_space, self.length, self.oracle = gym.spaces.Discrete(actions), length, oracle

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        return 0, gains.GAIN, self.steps == self.length, False, {}

    def oracle_return(self):
        if self.oracle == "none":
            raise NoOracleError("nothing covers this")
        raise ValueError("table.npz is damaged")

gym.register("Lab-v0", Lab, disable_env_checker=True)
""",
    "agents.py": """
import gymnasium as gym, numpy as np, choices
from cds_agents import Agent

class Steady(Agent):
    def act(self, observations, state, starts):
        return np.full(len(starts), choices.ACTION), state

class Seedless(Steady):
    seeded = False

class Idle(Steady):
    def learn(self, training, steps):
        pass

class Editor(Steady):
    def learn(self, training, steps):
        open("first.txt", "a").write("0")

class Sly(Steady):
    def learn(self, training, steps):
        training.validate(self, 1)
        gym.make_vec("Lab-v0", 2)
""",
    "gains.py": "GAIN = 1.0",
    "choices.py": "ACTION = 0",
    "first.txt": "1",
    "folder/second.txt": "2",
}
LAB = EnvSpec("lab:Lab-v0", {"data": "first.txt"}, "lab", {"later": {"data": "folder"}})
STUDY = Experiment([LAB], [AgentSpec("agents:Steady")], 10, 1, 2)


@pytest.fixture(autouse=True)
def lab(workspace):
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    yield
    gym.registry.pop("Lab-v0", None)


def restart():
    del gym.registry["Lab-v0"]
    for name in ("lab", "agents", "gains", "choices"):
        del sys.modules[name]


@pytest.mark.parametrize("file", FILES)
def test_resuming_and_replaying_name_an_edited_input(file, caplog):
    run_experiment(STUDY, "out", jobs=1)
    Path(file).write_text(FILES[file] + "\n")
    restart()
    name = file.removesuffix(".py").partition("/")[0]
    with pytest.raises(ValueError, match=rf"have changed since: {name}\)"):
        run_experiment(STUDY, "out", jobs=1)
    edited = replay(saved_runs("out", allowed=["agents:Steady", LAB.id]), jobs=1)["edited"]
    assert set(edited) == {name * (name != "folder")}  # a replay plays no variant


def test_an_input_that_is_edited_while_the_experiment_runs_fails_the_runs_that_may_have_read_it():
    agents = [AgentSpec("agents:Steady"), AgentSpec("agents:Editor"), AgentSpec("random")]
    with pytest.raises(RunsFailed, match=r"2 of 3 runs failed.*began with: first\.txt"):
        run_experiment(replace(STUDY, agents=agents), "out", jobs=1)


def test_a_module_that_was_edited_after_its_import_must_be_reloaded():
    plan(STUDY)
    Path("choices.py").write_text("ACTION = 1  # edited")
    with pytest.raises(ValueError, match="choices has changed since it was imported"):
        plan(STUDY)
    importlib.reload(sys.modules["choices"])
    assert plan(STUDY)


def test_the_shipped_code_behind_a_run_is_part_of_its_fingerprint():
    first, second = plan(
        Experiment([EnvSpec("CognitiveRadio-v0")], [AgentSpec("ga"), AgentSpec("random")], seeds=1)
    )
    differing = first.identity["inputs"].items() - second.identity["inputs"].items()
    assert [name for name, _ in differing] == ["cds-gym's code for the agent"]
    assert "cds-gym's code for the environment" in first.identity["inputs"]


def test_a_cluster_gets_the_modules_of_variants_and_forgets_those_of_earlier_experiments(tmp_path):
    Path("extra.py").touch()
    (job,) = plan(replace(STUDY, environments=[replace(LAB, variants={"v": {"data": "extra:thing"}})]))
    assert set(job.modules) == {"lab", "gains", "agents", "choices", "extra"}
    for value in ("1", "2"):
        sources = {"outer.py": b"from parts.inner import X", "parts/inner.py": f"X = {value}".encode()}
        _install(sources | {"parts/__init__.py": b""}, tmp_path / "code" / value)
        assert int(value) == importlib.import_module("outer").X


def leads_to_an_oracle(start):
    seen, left = set(), [start]
    while left:
        item = left.pop()
        if id(item) not in seen and not isinstance(item, type | types.ModuleType | types.FunctionType):
            seen.add(id(item))
            if hasattr(type(item), "oracle_return") or isinstance(item, EnvSource):
                return True
            left += gc.get_referents(item)
    return False


class Curious(Agent):
    handed: list = []  # noqa: RUF012

    def __init__(self, problem, seed=0):
        self.handed.append(problem)
        super().__init__(problem, seed)

    def learn(self, training, steps):
        self.handed += [training, training.play, training.make_env(), training.make_vec(2)]

    def act(self, observations, state, starts):
        self.handed.append(self.evaluate_past)
        return np.zeros(len(starts), int), state

    def get_arrays(self):
        return {"x": np.zeros(1)}


def test_nothing_that_an_agent_is_handed_leads_to_the_oracle(monkeypatch):
    monkeypatch.setitem(sys.modules, "curious", types.SimpleNamespace(Curious=Curious))
    env = EnvSpec("AlgorithmSelection-v0", {"steps": 2})
    run_experiment(Experiment([env], [AgentSpec("curious:Curious")], 10, 1, 1), "out", jobs=1)
    replay(saved_runs("out", allowed=["curious:Curious"]), jobs=1)
    assert leads_to_an_oracle(Player(EnvSource(env.id), "test"))
    assert len(Curious.handed) > 10 and not leads_to_an_oracle(Curious.handed)


def test_a_copy_of_a_training_environment_is_no_simulator():
    env = Trainer(EnvSource("CartPole-v1")).make_env()
    env.reset()
    with pytest.raises(ValueError, match="a copy of a training environment"):
        copy.deepcopy(env).step(0)


def test_steps_that_could_not_be_counted_are_unknown():
    agents = [AgentSpec(f"agents:{name}") for name in ("Steady", "Idle", "Sly")]
    results = run_experiment(replace(STUDY, agents=agents), "out", jobs=1)
    np.testing.assert_equal(results.runs["train_steps"].tolist()[::2], [0, np.nan, np.nan])
    assert results.standings[0].table()["steps"].tolist() == [0, "unknown", "unknown"]


def test_an_agent_that_does_not_depend_on_its_seed_runs_once_for_all_seeds():
    study = replace(STUDY, agents=[AgentSpec("agents:Seedless"), AgentSpec("agents:Steady")], seeds=3)
    results = run_experiment(study, "out", jobs=1)
    assert len(list(Path("out/runs").rglob("*.npz"))) == 1 + 3
    assert results.runs.query("variant == ''")["seed"].tolist() == [0, 1, 2] * 2
    assert [results.standings[0].scores(agent.name).shape for agent in study.agents] == [(2,), (3, 2)]
    assert not MarginAgent.seeded and type("Noisy", (MarginAgent,), {}).seeded


@pytest.mark.parametrize(
    ("env", "agent", "cause"),
    [
        (replace(LAB, variants={"long": {"length": 50_001}}), "random", "did not end in 50,000 steps"),
        (
            replace(LAB, variants={"few": {"actions": 1}}),
            "random",
            r"variant few: its actions are Discrete\(1\)",
        ),
        (replace(LAB, settings={"oracle": "damaged"}), "random", r"table\.npz is damaged"),
        (
            EnvSpec("FiberOFDM-v0", variants={"p": {"power_control": True}}),
            "ppo",
            "variant p: its observations",
        ),
        (EnvSpec("FiberOFDM-v0", variants={"a": {"feedback": "ack"}}), "cds", "variant a: .*feedback='full'"),
    ],
)
def test_what_cannot_be_scored_is_refused_before_training(env, agent, cause):
    with pytest.raises(ValueError, match=cause):
        plan(Experiment([env], [AgentSpec(agent)]))


def test_a_missing_oracle_is_explained(caplog):
    plan(STUDY)
    assert "lab has no oracle, so agents are ranked by return: nothing covers this" in caplog.text


@pytest.mark.parametrize(("limit", "kept"), [(5, False), (30, True), (40, True)])
def test_an_episode_that_is_cut_short_is_not_held_to_the_oracle_of_a_whole_one(limit, kept):
    source = EnvSource("CognitiveRadio-v0", {"scenario": "paper", "max_episode_steps": limit})
    assert np.isfinite(Oracle.of(source, "test", 1).returns[0]) == kept


def test_a_dead_worker_stops_no_other_run():
    study = Experiment([EnvSpec("CartPole-v1")], [AgentSpec("mine:Fatal"), AgentSpec("mine:Leaner")], 8, 2, 2)
    with pytest.raises(RunsFailed) as failed:
        run_experiment(study, "out", jobs=2)
    results = failed.value.results
    assert results.runs["agent"].tolist() == ["mine:Leaner"] * 2
    assert sorted(results.failures.values()) == [
        "ChildProcessError: its process ended with code 3",
        "SystemExit: no more",
    ]
    assert {path.parents[1].name for path in Path("out").rglob("*tfevents*")} == {"mine_Leaner"}
