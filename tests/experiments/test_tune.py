import sys
import tomllib
from dataclasses import replace

import pandas as pd
import pytest
from typer.testing import CliRunner

from cds_experiments.cli import app
from cds_experiments.cli.tune import _parse_factors
from cds_experiments.experiment import EnvSpec
from cds_experiments.tuning import Tuning, tune

# An environment from outside the suite whose reward, always negative, is the agent's own formula.
TOY = """
from dataclasses import dataclass
import gymnasium as gym
import numpy as np
from cds_agents import Agent

class Echo(gym.Env):
    observation_space = gym.spaces.Discrete(1)
    action_space = gym.spaces.Box(-99, 99, (1,))

    def reset(self, *, seed=None, options=None):
        assert seed is None or seed < 3 * 10**9, "a test seed took part in tuning"
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, float(action[0]) - 20, False, True, {}

class Formula(Agent):
    @dataclass(frozen=True)
    class Settings:
        a: int = 0
        b: int = 0
        c: int = 0
        trap: int = 0

    def act(self, observations, state, starts):
        s = self.settings
        value = s.a + 2 * s.b - s.c - s.trap * ((s.a, s.b, s.c) == (2, 2, 0))
        return np.full((len(observations), 1), value, np.float32), None

gym.register("TuneEcho-v0", Echo)
"""
FACTORS = {name: [0, 1, 2] for name in "abc"}
TUNING = Tuning(EnvSpec("tune_toy:TuneEcho-v0"), "tune_toy:Formula", FACTORS, seeds=2, episodes=1)


@pytest.fixture(scope="module", autouse=True)
def toy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    (folder / "tune_toy.py").write_text(TOY)
    sys.path.append(str(folder))
    yield
    sys.path.remove(str(folder))


def test_it_finds_an_optimum_that_no_trial_tried_confirms_it_on_fresh_seeds_and_resumes(tmp_path):
    tuned = tune(TUNING, tmp_path, jobs=1)
    assert tuned.settings == {"a": 2, "b": 2, "c": 0}
    assert [2, 2, 0] not in tuned.study.design.tolist()
    assert tuned.study.predict((2, 2, 0))[0] == pytest.approx(-14)
    assert tuned.confirmed[2, 2, 0].tolist() == [-14, -14]
    assert tomllib.loads((tmp_path / "best.toml").read_text()) == {"tune_toy:Formula": tuned.settings}
    seeds = [set(pd.read_csv(tmp_path / part / "results.csv")["seed"]) for part in ("trials", "confirmation")]
    assert seeds == [{0, 1}, {2, 3}]

    lost, *kept = tmp_path.glob("*/runs/**/*.npz")
    lost.unlink()
    stamps = [path.stat().st_mtime_ns for path in kept]
    assert tune(TUNING, tmp_path, jobs=1).settings == tuned.settings
    assert lost.exists()
    assert [path.stat().st_mtime_ns for path in kept] == stamps
    for change in ({"goal": "smaller"}, {"metric": "length"}, {"factors": dict(reversed(FACTORS.items()))}):
        with pytest.raises(ValueError, match="other settings"):
            tune(replace(TUNING, **change), tmp_path, jobs=1)


def test_the_best_trial_wins_where_an_interaction_spoils_the_prediction(tmp_path):
    tuned = tune(replace(TUNING, fixed={"trap": 9}, seeds=1), tmp_path, jobs=1)
    assert tuned.study.predicted_best() == (2, 2, 0)
    assert (tuned.confirmed[2, 2, 0], tuned.confirmed[tuned.levels]) == (-23, -15)
    assert tuned.settings == {"trap": 9, **dict(zip("abc", tuned.levels, strict=True))}
    assert "confirms better" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_misspelt_metric_loses_no_trials(tmp_path):
    tuning = replace(TUNING, factors={"a": [1, 0]}, seeds=1, goal="smaller")
    with pytest.raises(ValueError, match=r"metric must be one of .*'mean_return'"):
        tune(replace(tuning, metric="retrun"), tmp_path, jobs=1)
    assert tune(tuning, tmp_path, jobs=1).settings == {"a": 0}


def test_compare_accepts_the_settings_file(tmp_path):
    shared = [
        "CognitiveRadio-v0",
        "--set",
        "scenario=paper",
        "--seeds",
        "1",
        "--episodes",
        "2",
        "--jobs",
        "1",
    ]
    factors = ["--factor", "population=3,40", "--fixed", "generations=0", "--fixed", "keep_last=false"]
    out = tmp_path / "réglage 1"
    result = CliRunner().invoke(app, ["tune", *shared, "--agent", "ga", *factors, "--out", str(out)])
    assert result.exit_code == 0, result.exception
    chosen = ["--agents", "ga", "--settings", str(out / "best.toml"), "--out", str(tmp_path / "compared")]
    result = CliRunner().invoke(app, ["compare", *shared, *chosen])
    assert result.exit_code == 0, result.exception
    assert pd.read_csv(tmp_path / "compared" / "results.csv")["fitness_evaluations"].tolist() == [30 * 40]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"factors": {}}, "at least one factor"),
        ({"factors": {"a": [1]}}, "two or more levels"),
        ({"factors": {"a": [1, 1]}}, "two or more levels"),
        ({"factors": {"a": "12"}}, "two or more levels"),
        ({"factors": {"a": [1, None]}}, "cannot hold"),
        ({"factors": {"a": [1, float("nan")]}}, "cannot be stored"),
        ({"factors": {"d": [1, 2]}}, "no setting 'd'"),
        ({"factors": {"a": list(range(7)), "b": [1, 2]}}, r"no orthogonal array .*L9\(3\^4\)"),
        ({"fixed": {"a": 1}}, "both a factor and a fixed"),
        ({"seeds": 0}, "seeds must"),
        ({"goal": "best"}, "goal must"),
    ],
)
def test_a_bad_request_is_refused_before_any_folder_is_made(tmp_path, changes, message):
    with pytest.raises(ValueError, match=message):
        tune(replace(TUNING, **changes), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "levels"),
    [
        ("3e-4, 1e-3", [3e-4, 1e-3]),
        ("[1, 2]", [1, 2]),
        ("True,False", [True, False]),
        ("relu,tanh", ["relu", "tanh"]),
        ("[64,64],[128]", [[64, 64], [128]]),
    ],
)
def test_levels_are_read_as_users_write_them(text, levels):
    assert _parse_factors([f"key={text}"]) == {"key": levels}
