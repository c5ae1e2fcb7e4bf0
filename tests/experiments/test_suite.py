"""The suite, and the baselines' scores that ship with it."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from cds_agents.tuned import tuned_settings
from cds_experiments.cli import app
from cds_experiments.experiment import AgentSpec
from cds_experiments.runner.environments import EnvSource, episode_seeds
from cds_experiments.runner.imports import find_agent
from cds_experiments.runner.scoring import Scorer
from cds_experiments.suite import TASKS, SuiteScores, suite_experiment
from cds_experiments.suite.pages import leaderboard
from cds_experiments.suite.scores import CAUSAL
from cds_experiments.suite.standings import Standings

ROOT = Path(__file__).parents[2]
STALE = "the shipped scores are stale: run experiments/leaderboard/baselines.py"


@pytest.fixture(scope="module")
def shipped():
    return SuiteScores.shipped()


@pytest.mark.parametrize("name", TASKS)
def test_the_shipped_scores_are_those_of_todays_environments(name, shipped):
    """Agents that take no training repeat their first episodes, which tries every rule and every reading."""
    task = TASKS[name]
    rules = [agent for agent in shipped.agents(name) if not shipped.runs_of(name, agent).seeded.any()]
    assert rules
    rtol = 1e-3 if name == "network" else 1e-4  # its planner's local search turns on a processor's rounding
    for place, variant in enumerate(sorted(task.tested)):
        source = EnvSource(task.env.id, {**task.env.settings, **task.env.variants.get(variant, {})})
        scorer = Scorer(source, 4)
        for agent in rules:
            settings = tuned_settings(agent, task.env.id, task.env.settings, task.steps, label=task.env.title)
            found = scorer.score(find_agent(agent)(source.make("train"), **settings))
            for column in ("return", "oracle_return"):
                stored = shipped.column(name, agent, column)[place, 0]
                assert len(stored) == task.episodes, STALE
                np.testing.assert_allclose(found[column], stored[:4], atol=2e-3, rtol=rtol, err_msg=STALE)


def test_the_shipped_causal_reference_is_todays(shipped):
    env = EnvSource("FiberOFDM-v0").make("test").unwrapped
    env.reset(seed=episode_seeds("test", 1)[0])
    assert env.causal_return() == pytest.approx(shipped.column("drift", CAUSAL, "return")[0, 0, 0], rel=0.01)


def test_the_leaderboard_is_the_suites_own_output(shipped):
    script = runpy.run_path(str(ROOT / "experiments/leaderboard/baselines.py"))
    page = leaderboard(Standings(shipped), script["INTRODUCTION"], script["IMAGE"])
    assert page == (ROOT / "docs/leaderboard.md").read_text(encoding="utf-8")


def test_the_command_sets_agents_beside_the_baselines_and_resumes(shipped, tmp_path):
    (tmp_path / "own.toml").write_text("[aimd]\ncut = 0.5")
    command = ["suite", "--agents", "margin,aimd", "--tasks", "shift,ack", "--jobs", "1"]
    command += ["--settings", str(tmp_path / "own.toml"), "--out", str(out := tmp_path / "out")]
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    runs = pd.read_csv(out / "results.csv")
    own = runs[~runs.shipped]
    assert set(zip(own.env, own.agent, strict=True)) == {
        ("shift", "margin"),
        ("shift", "aimd"),
        ("ack", "aimd"),
    }
    agents = set(runs.agent[runs.shipped & runs.env.eq("shift")])
    assert agents == {*shipped.agents("shift"), CAUSAL, "aimd (shipped)"} - {"margin", "aimd"}
    margin = shipped.ranking("shift").score("margin")
    assert own.oracle_share[own.agent == "margin"].mean() == pytest.approx(margin.estimate, abs=1e-4)
    assert f"{margin:.3f}" in result.output and (out / "figures/overview.pdf").exists()

    written = {path: path.stat().st_mtime_ns for path in out.glob("runs/*/*/*.npz")}
    assert CliRunner().invoke(app, command).exit_code == 0
    assert {path: path.stat().st_mtime_ns for path in written} == written


def test_tasks_that_share_a_training_setting_train_once():
    experiment = suite_experiment([AgentSpec("aimd")], ["drift", "shift"])
    assert len(experiment.environments) == len(experiment.agents) == 1


def test_scores_on_other_episodes_are_never_set_beside_the_baselines(shipped):
    other = replace(
        shipped, episodes=shipped.episodes.assign(oracle_return=shipped.episodes.oracle_return + 1)
    )
    with pytest.raises(ValueError, match="other episodes"):
        other.beside(shipped)


@pytest.mark.parametrize(
    ("agent", "task", "cause"), [("margin", "ack", "supports none of the tasks"), ("margin", "akc", "'akc'")]
)
def test_a_choice_with_nothing_to_run_is_refused(agent, task, cause):
    with pytest.raises(ValueError, match=cause):
        suite_experiment([AgentSpec(agent)], [task])
