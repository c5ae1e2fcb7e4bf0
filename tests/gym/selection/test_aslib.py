from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from cds_experiments.reproduce.learning.aslib import cross_validate, gap_table
from cds_gym.selection import read_aslib

PUBLISHED = Path(__file__).parents[4] / "shared" / "data" / "aslib"
needs_data = pytest.mark.skipif(
    not PUBLISHED.exists(), reason="ASlib's scenarios are not part of the project"
)


def edit(folder, name, old, new):
    text = (folder / name).read_text(encoding="utf-8")
    assert old in text
    (folder / name).write_text(text.replace(old, new), encoding="utf-8")


def test_par10_is_taken_for_each_run_and_then_averaged(scenario):
    read = read_aslib(scenario)
    assert (read.instances, read.algorithms) == (("a", "b, 2", "c"), ("lucky one", "steady"))
    assert read.performance.tolist() == [[501, 10], [30, 1000], [1000, 98]]
    assert (read.single_best, read.virtual_best) == pytest.approx((1108 / 3, 46))
    assert read.folds.tolist() == [[1, 2, 3], [2, 3, 1]]


def test_features_are_those_of_the_default_steps_and_what_they_require(scenario):
    read = read_aslib(scenario)
    assert read.feature_names == ("on", "size", "kind=x", "kind=y")
    np.testing.assert_equal(read.features, [[3, 1, 1, 0], [7, 3, 0, 1], [np.nan, 5, 0, 1]])


def test_a_selector_pays_for_features_which_may_solve_an_instance_or_pass_the_cutoff(scenario):
    assert read_aslib(scenario).selected_performance.tolist() == [[502.5, 13], [4, 4], [1000, 1000]]


@pytest.mark.parametrize(("maximize", "single", "virtual"), [("true", 45, 71), ("no", 115 / 3, 37 / 3)])
def test_quality_runs_in_either_direction_with_no_penalty(scenario, maximize, single, virtual):
    edit(scenario, "description.txt", "[runtime, ", "[solution_quality, ")
    edit(scenario, "description.txt", "[false, ", f"[{maximize}, ")
    edit(scenario, "algorithm_runs.arff", "?", "20")
    edit(scenario, "algorithm_runs.arff", "'lucky one', 2,", "'lucky one', 70,")
    read = read_aslib(scenario)  # lucky one: 85, 30, 20; steady: 10, 7, 98
    assert (read.single_best, read.virtual_best) == pytest.approx((single, virtual))
    env = gym.make("cds_gym:AlgorithmSelection-v0", source=read, split="test", fold=2)
    env.reset(seed=0)
    assert env.step(1)[1] == (0 if maximize == "true" else 1)


def test_optional_files_may_be_absent(scenario):
    for name in ("cv.arff", "feature_costs.arff", "feature_runstatus.arff"):
        (scenario / name).unlink()
    read = read_aslib(scenario)
    assert sorted(read.folds[0]) == [1, 2, 3]
    np.testing.assert_equal(read.selected_performance, read.performance)


def test_windows_files_and_tabs_read_the_same(scenario):
    expected = vars(read_aslib(scenario))
    for path in scenario.iterdir():
        text = path.read_text(encoding="utf-8").replace("@attribute ", "@ATTRIBUTE\t")
        path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    np.testing.assert_equal(vars(read_aslib(scenario)), expected)


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("description.txt", "[false, true]", "[false", "not valid YAML"),
        ("description.txt", "maximize: [false, true]", "", "gives no maximize"),
        ("description.txt", "[false, true]", "maybe", "true or false"),
        ("description.txt", "[runtime, ", "[speed, ", "performance_type"),
        ("description.txt", "time: 100", "time: soon", "seconds above zero"),
        ("description.txt", "requires: [parse]", "requires: [other]", "'other'"),
        ("algorithm_runs.arff", "PAR10 numeric", "time numeric", "no attribute 'PAR10'"),
        ("algorithm_runs.arff", "PAR10 numeric", "PAR10 string", "as NUMERIC"),
        ("algorithm_runs.arff", "c, 1, steady, 98, 0, ok\n", "", "no run of 'steady' on 'c'"),
        ("algorithm_runs.arff", "steady", "other", "no run of 'steady'"),
        ("algorithm_runs.arff", "98, 0, ok", "?, 0, ok", "no usable PAR10 for 'steady' on 'c'"),
        ("algorithm_runs.arff", "98, 0, ok", "-1, 0, ok", "no usable PAR10"),
        ("algorithm_runs.arff", "98, 0, ok", "98%", "line 15"),
        ("algorithm_runs.arff", "a, 2,", "a, 1,", "two rows"),
        ("feature_values.arff", "c,1,5,y,?,0\n", "", "no row for the instance 'c'"),
        ("feature_values.arff", "c,1,5", "c,1,five", "line 9"),
        ("feature_values.arff", "@data", "", "not valid ARFF"),
        ("feature_costs.arff", "@data\n", "@data\nd,1,0,0,0\n", "'d'"),
        ("cv.arff", "c,1,3", "c,1,?", "fold that is missing"),
        ("cv.arff", "c,1,3", "?,1,3", "no instance_id"),
    ],
)
def test_a_broken_scenario_names_the_file_and_the_cause(scenario, name, old, new, cause):
    edit(scenario, name, old, new)
    with pytest.raises(ValueError, match=cause) as caught:
        read_aslib(scenario)
    assert name in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_missing_file_is_named(scenario):
    (scenario / "feature_values.arff").unlink()
    with pytest.raises(OSError, match=r"feature_values\.arff"):
        read_aslib(scenario)


def test_the_environment_pays_by_par10_and_keeps_folds_apart(scenario):
    envs = {
        split: gym.make("cds_gym:AlgorithmSelection-v0", source=scenario, split=split)
        for split in ("test", "validation", "train")
    }
    assert [env.workload.rows.tolist() for env in envs.values()] == [[0], [1], [2]]
    observation, _ = envs["test"].reset(seed=0)
    assert observation.tolist() == [0, -1, 1, -1]  # ranks among the training instances alone
    _, reward, _, truncated, info = envs["test"].step(1)
    assert (reward, truncated, info["performance"]) == (pytest.approx(1 - 13 / 1000), True, 13)
    envs["train"].reset(seed=0)
    _, reward, _, _, info = envs["train"].step(1)
    assert (reward, info["missed"]) == (0, True)


@pytest.mark.parametrize(
    ("fold", "paid_s", "unpaid_s", "oracle_s"), [(1, 13, 10, 10), (2, 4, 1000, 4), (3, 1000, 98, 98)]
)
def test_only_a_selector_that_sees_features_pays_for_them(scenario, fold, paid_s, unpaid_s, oracle_s):
    for features, seconds in ((True, paid_s), (False, unpaid_s)):
        env = gym.make("AlgorithmSelection-v0", source=scenario, split="test", fold=fold, features=features)
        assert env.reset(seed=0)[0].any() == features
        _, reward, _, _, info = env.step(1)
        assert (reward, info["regret"]) == pytest.approx((1 - seconds / 1000, (seconds - oracle_s) / 1000))
        assert env.unwrapped.oracle_return() == pytest.approx(1 - oracle_s / 1000)


@pytest.mark.parametrize("defaults", ["[code, probe]", "[probe]"])
def test_steps_that_describe_algorithms_are_left_out(scenario, defaults):
    expected = vars(read_aslib(scenario))
    steps = "algorithm_feature_steps:\n  code:\n    provides: [lines]"
    edit(scenario, "description.txt", "default_steps: [probe]", f"default_steps: {defaults}\n{steps}")
    np.testing.assert_equal(vars(read_aslib(scenario)), expected)


def test_the_gap_is_zero_at_the_single_best_and_one_at_the_virtual_best(scenario):
    (scenario / "feature_costs.arff").unlink()
    (scenario / "feature_runstatus.arff").unlink()
    frame = gap_table(
        read_aslib(scenario), {"constant": np.array([[1, 1, 1]]), "oracle": np.array([[1, 0, 1]])}
    )
    assert [cell.estimate for cell in frame["gap closed"]] == [0, 1]


@needs_data
@pytest.mark.parametrize(
    ("name", "single", "virtual"), [("OPENML-WEKA-2017", 0.85567, 0.87566), ("CPMP-2015", 7002.91, 227.60)]
)
def test_published_scenarios_give_their_known_figures(name, single, virtual):
    read = read_aslib(PUBLISHED / name)
    assert (read.single_best, read.virtual_best) == pytest.approx((single, virtual), rel=3e-5)


@needs_data
def test_cognitive_learning_beats_the_single_best_on_held_out_folds():
    read = read_aslib(PUBLISHED / "CPMP-2015")
    choices = cross_validate(read, "cognitive-learning", 0, 600)["choices"]
    assert read.performance[np.arange(len(choices)), choices].mean() < read.single_best
