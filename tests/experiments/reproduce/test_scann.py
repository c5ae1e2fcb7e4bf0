"""The published claims at small sizes, the perceptor inside the environments, and the reproduction."""

import gymnasium as gym
import pandas as pd
import pytest

import cds_gym  # noqa: F401
from cds_experiments.experiment import AgentSpec, EnvSpec, Experiment, run_experiment
from cds_experiments.report.html_page import Page
from cds_experiments.reproduce.scann import report as scann
from cds_experiments.reproduce.scann.receivers import GRID, candidates
from cds_experiments.reproduce.scann.scenes import spirals
from cds_experiments.reproduce.scann.sweeps import best, error
from cds_gym.perception import VoronoiPerceptor
from cds_gym.spec import HOLD, RAISE_FOCUS


@pytest.mark.parametrize("seed", range(1, 6))
def test_it_separates_two_spirals(seed):
    assert error(VoronoiPerceptor(0, 2).fit(*spirals(4000, seed)), spirals(20_000, 0)) < 0.002


def test_each_grid_has_the_cells_that_it_is_listed_with():
    grids = [candidate for candidate in candidates(4000) if candidate.method == GRID]
    assert [each.make().cells(each.focus) for each in grids] == [each.cells for each in grids]


def test_settings_are_chosen_without_the_test_error():
    sweep = pd.DataFrame({"method": "a", "validation error": [0.2, 0.1], "test error": [0.0, 0.3]})
    assert best(sweep, "method")["test error"].tolist() == [0.3]


def test_the_reproduction_halves_the_tuned_grids_error_with_a_tenth_of_its_cells(tmp_path, monkeypatch):
    monkeypatch.setattr(scann, "CHANNELS", ["volterra"])
    page = Page(tmp_path, "SCANN")
    scann.add_receivers(page, scann.Effort((2, 32), (2, 32), held_out=100, repeats=5, steps=0, seeds=1))
    duels = pd.read_csv(tmp_path / "tables" / "against-the-grid.csv").query("symbols == 4032")
    assert len(duels) == 2
    assert (duels["Voronoi cells"] <= duels["grid cells"] / 10).all()
    assert (duels["worst ratio"] <= 0.5).all()


@pytest.mark.parametrize("env_id", ["FiberOFDM-v0", "NGNLE-v0"])
def test_the_environments_decide_with_it_at_every_focus(env_id):
    env = gym.make(env_id, perceptor="voronoi", fidelity="symbol", scenario="paper", frames=64)
    env.reset(seed=0)
    for action in [0, 0, HOLD, *[RAISE_FOCUS] * 4]:
        observation, _, _, _, info = env.step(action)
        assert observation in env.observation_space
        assert info["ber"] < 0.02
    assert info["focus"] == 4


@pytest.mark.parametrize("env_id", ["FiberOFDM-v0", "NGNLE-v0"])
def test_the_agent_clearly_beats_fixed_and_random(env_id, tmp_path):
    agents = [AgentSpec(name) for name in ("scann", "fixed", "random")]
    experiment = Experiment(
        [EnvSpec(env_id)], agents, steps=30_000, seeds=3, split="validation", curve_episodes=0
    )
    ranking = run_experiment(experiment, tmp_path, jobs=1).standings[0].ranking
    assert ranking.beaten_by("scann") == ["fixed", "random"]
