import copy
from pkgutil import resolve_name

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

from cds_agents import AGENTS
from cds_agents.selection.cases import CaseBase
from cds_agents.selection.network import Perceptron, softmax
from cds_experiments.cli import app
from cds_experiments.reproduce.learning import run as learning
from cds_experiments.reproduce.learning.studies import bad_labels, change, run_study
from cds_experiments.runner.environments import EnvSource
from cds_experiments.runner.trainer import Trainer
from cds_gym.selection import Table

NAMES = ["cognitive-learning", "meta-learning", "meta-learning-online", "linucb", "single-best"]
TABLE = Table.load()
SOURCE = EnvSource("cds_gym:AlgorithmSelection-v0", {"source": TABLE, "portfolio": "algorithms", "steps": 40})


def trained(name, steps, **settings):
    agent = resolve_name(AGENTS[name])(SOURCE.make("train"), 0, **settings)
    agent.learn(Trainer(SOURCE), steps)
    return agent


def test_the_networks_gradient_is_torchs():
    rng = np.random.default_rng(0)
    network = Perceptron(3, 4, 5, rng)
    network.state[0] = rng.normal(size=network.state.shape[1])
    features, known = rng.normal(size=(6, 3)).astype(np.float32), rng.random((6, 5)) < 0.6
    known[:, 0] = True
    targets = softmax(np.where(known, rng.normal(size=(6, 5)), -np.inf)).astype(np.float32)
    flat = torch.tensor(network.state[0], requires_grad=True)
    values = torch.tensor(features)
    for depth, block in enumerate(flat.split([16, 20, 25])):
        block = block.reshape(values.shape[1] + 1, -1)
        values = values @ block[:-1] + block[-1]
        values = values.relu() if depth < 2 else values.masked_fill(torch.tensor(~known), -1e9)
    torch.nn.functional.cross_entropy(values, torch.tensor(targets)).backward()
    np.testing.assert_allclose(network.gradient(features, targets, known), flat.grad, atol=1e-5)


def test_the_case_base_merges_repeats_and_forgets_the_oldest():
    cases = CaseBase(2, 1, 3)
    for task, value in enumerate([1, 2, 1, 3]):
        cases.note(cases.add(np.array([value]), task), task % 3, value)
    saved = cases.get_arrays()
    np.testing.assert_equal(saved["results"], [[3, np.nan, np.nan], [np.nan, 2, np.nan]])
    assert saved["features"].tolist() == [[3], [2]]


def test_linucb_solves_the_ridge_regression():
    agent = trained("linucb", 60)
    results, context = agent.cases.results[:60], agent.context(agent.cases.features[:60])
    for choice, rewards in enumerate(results.T):
        x, y = context[~np.isnan(rewards)], rewards[~np.isnan(rewards)]
        expected = np.linalg.solve(x.T @ x + agent.settings.ridge * np.eye(x.shape[1]), x.T @ y)
        np.testing.assert_allclose(agent.weights[choice], expected, atol=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_an_agent_saves_loads_and_uses_the_same_budget(name, tmp_path):
    agent = trained(name, 100, capacity=64)
    agent.save(tmp_path / "agent.npz")
    loaded = type(agent).load(tmp_path / "agent.npz", SOURCE.make("test"))
    observations = np.random.default_rng(0).uniform(-1, 1, (50, 7)).astype(np.float32)
    np.testing.assert_allclose(loaded.scores(observations), agent.scores(observations), rtol=1e-12)
    for twin in (agent, loaded):
        Trainer(SOURCE, 1).play(twin, 20)
    np.testing.assert_equal(loaded.get_arrays(), agent.get_arrays())
    assert trained(name, 100).cases.tried.sum() == 100 + 4 * 100
    with pytest.raises(ValueError, match="fields, choices"):
        type(agent).load(tmp_path / "agent.npz", gym.make("AlgorithmSelection-v0"))


@pytest.mark.parametrize("name", NAMES)
def test_only_the_frozen_agents_stop_learning_after_training(name):
    agent = trained(name, 40)
    before = copy.deepcopy(agent.get_arrays())
    Trainer(SOURCE, 1).play(agent, 10)
    assert len(agent.get_arrays()["results"]) - len(before["results"]) == (0 if name in NAMES[1::3] else 10)


def test_the_single_best_is_the_best_constant_and_the_learners_beat_it_on_held_out_tasks():
    env = SOURCE.make("validation")
    tasks = env.workload.draw(np.random.default_rng(0), 5000)
    rewards = {}
    for name in NAMES:
        choices = trained(name, 800).predict(tasks.observations)[0]
        rewards[name] = tasks.rewards[np.arange(5000), choices].mean()
    assert rewards.pop("single-best") == pytest.approx(tasks.rewards.mean(axis=0).max(), abs=0.02)
    assert rewards.pop("linucb") > tasks.rewards.mean(axis=0).max()  # its 72 regressors learn more slowly
    assert min(rewards.values()) > tasks.rewards.mean(axis=0).max() + 0.02


def test_cognitive_learning_recovers_from_changes_and_frozen_meta_learning_does_not():
    def right(name):
        return np.mean(
            [
                run_study(TABLE, "algorithms", change(s), name, s, "validation")["scores"][:, 0]
                for s in range(3)
            ],
            axis=0,
        )

    ours, frozen = right("cognitive-learning"), right("meta-learning")
    assert ours[2] < ours[1] - 0.1
    assert min(ours[9], ours[19]) >= 0.9
    assert max(frozen[9], frozen[19]) < 0.8


def test_only_cognitive_learning_replaces_wrong_labels():
    ours, online = (
        run_study(TABLE, "algorithms", bad_labels(0.3), name, 0, "validation")["wrong"]
        for name in NAMES[:3:2]
    )
    assert ours[0] == online[0] == online[-1] == pytest.approx(0.3)
    assert ours[-1] <= 0.02


@pytest.mark.parametrize(
    "settings", [{"hidden": 0}, {"temperature": 0}, {"openness": np.nan}, {"capacity": 10**9}]
)
def test_bad_settings_are_refused_by_name(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        trained("cognitive-learning", 0, **settings)


def test_other_environments_and_bad_lessons_are_refused():
    with pytest.raises(ValueError, match="AlgorithmSelection-v0 only"):
        resolve_name(AGENTS["linucb"])(gym.make("CartPole-v1"))
    agent = trained("meta-learning", 0)
    for observations, labels in [
        (np.zeros((2, 7)), [0]),
        (np.zeros((1, 7)), [8]),
        (np.full((1, 7), np.nan), [0]),
    ]:
        with pytest.raises(ValueError, match="label"):
            agent.teach(observations, labels)


def test_the_reproduction_writes_its_report(tmp_path, scenario, monkeypatch):
    monkeypatch.setattr(learning, "QUICK", (1, ["forest"]))
    arguments = ["reproduce", "learning", "--quick", "--out", str(tmp_path / "out"), "--aslib", str(scenario)]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert "tiny, share of the gap" in result.stdout
    frame = pd.read_csv(tmp_path / "out/tables/change-forest.csv", index_col="agent")
    expected = run_study(TABLE, "forest", change(0), "linucb", 0)["scores"][-1, 0]
    assert frame.loc["linucb", "test 20"] == pytest.approx(100 * expected)
    assert "Wrong labels" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
