import itertools
import math

import numpy as np
import pydoe
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cds_experiments.taguchi import Study, figure_of_merit, full_factorial, orthogonal_array, signal_to_noise

L9 = orthogonal_array([3, 3, 3, 3])[1]


@pytest.mark.parametrize(
    ("metrics", "merit"),
    [([50] * 6, 50), ([100, 0] * 3, 100), ([0, 100] * 3, 0), ([100, 60, 40, 0, 40, 0, 40, 60], 58.31)],
)
def test_figure_of_merit_gives_the_known_answers(metrics, merit):
    assert figure_of_merit(metrics) == pytest.approx(merit, abs=0.005)


@pytest.mark.parametrize(
    ("values", "goal", "ratio_db"),
    [
        ((87.3, 82.3, 70.7), "larger", 37.97),
        ((87.3, 82.3, 70.7), "nominal", 19.47),
        ((89.0, 87.3, 83.2), "larger", 38.73),
        ((89.0, 87.3, 83.2), "nominal", 29.25),
        ((0.1, 0.7), "smaller", 6.02),
        ((1e-200, 1e200), "larger", -3996.99),
        ((0, 0), "smaller", math.inf),
        ((3, 3), "nominal", math.inf),
    ],
)
def test_signal_to_noise_gives_the_known_answers(values, goal, ratio_db):
    assert signal_to_noise(values, goal) == pytest.approx(ratio_db, abs=0.005)


@pytest.mark.parametrize(
    ("values", "goal"),
    [
        ([], "larger"),
        ([1, math.nan], "larger"),
        ([1, 0], "larger"),
        ([-1, 2], "smaller"),
        ([1], "nominal"),
        ([0, 0], "nominal"),
        (["1"], "larger"),
        (None, "larger"),
        (np.ones((2, 2)), "larger"),
        ([1], "best"),
    ],
)
def test_signal_to_noise_refuses_what_has_no_ratio(values, goal):
    with pytest.raises(ValueError, match=r"^(values|goal)[^\n]*$"):
        signal_to_noise(values, goal)


@pytest.mark.parametrize("metrics", [[], [50] * 5, [101, 0], [-1, 0], [math.nan, 1]])
def test_figure_of_merit_refuses_bad_metrics(metrics):
    with pytest.raises(ValueError, match="metrics must"):
        figure_of_merit(metrics)


def test_row_seven_of_the_l9_is_the_papers():
    assert (L9[6] + 1).tolist() == [3, 1, 3, 2]


@pytest.mark.parametrize(
    ("counts", "name", "trials"),
    [
        ([2, 2, 2], "L4(2^3)", 4),
        ([3, 3, 3], "L9(3^4)", 9),
        ([3, 2, 3, 3], "L18(2^1 3^7)", 18),
        ([4, 4, 4], "L16(4^5)", 16),
        ([3] * 40, "L81(3^40)", 81),
        ([2, 3], "full factorial", 6),
        ([5], "full factorial", 5),
    ],
)
def test_the_smallest_design_is_chosen_and_is_balanced(counts, name, trials):
    found, design = orthogonal_array(counts)
    assert (found, design.shape) == (name, (trials, len(counts)))
    for first, second in itertools.combinations(range(len(counts)), 2):
        pairs = np.bincount(design[:, first] * counts[second] + design[:, second])
        assert pairs.tolist() == [trials // (counts[first] * counts[second])] * counts[first] * counts[second]


@pytest.mark.parametrize("counts", [[7, 3], [3, 4, 5], [3] * 41])
def test_factors_that_fit_no_array_get_the_list_of_arrays(counts):
    with pytest.raises(ValueError, match="no orthogonal array") as error:
        orthogonal_array(counts)
    assert all(name in str(error.value) for name in pydoe.list_orthogonal_arrays())


def test_a_huge_full_factorial_is_refused():
    with pytest.raises(ValueError, match="limit"):
        full_factorial([3] * 40)


@pytest.mark.parametrize("offset", [100, 0, -100])
@pytest.mark.parametrize(("goal", "best"), [("larger", (2, 0, 1, 1)), ("smaller", (0, 2, 0, 2))])
def test_nine_trials_predict_an_additive_response_exactly(offset, goal, best):
    effects = np.array([[0, 1, 3], [2, 0, -2], [-1, 4, 0], [0, 1, -1]])

    def response(levels):
        return offset + effects[range(4), levels].sum()

    study = Study(L9, [[response(levels)] * 2 for levels in L9], goal)
    for levels in full_factorial([3] * 4):
        assert study.predict(levels)[0] == pytest.approx(response(levels))
    if offset == 100:  # near the floor the ratio's logarithm bends the effects, and may move the choice
        assert study.predicted_best() == best
        assert study.predict(best)[2] == pytest.approx(1)
    assert np.isfinite(study.ratios_db).all()
    assert np.array_equal(
        study.ratios_db.argsort(), (study.means * (1 if goal == "larger" else -1)).argsort()
    )


def test_a_steady_level_beats_an_erratic_one_with_the_same_mean():
    study = Study(full_factorial([3]), [[2, 18], [10, 10], [3, 3]])
    assert study.predicted_best() == study.best_trial() == (1,)


def test_a_response_that_no_factor_moves_is_analysed():
    study = Study(L9, np.zeros((9, 2)))
    assert study.predict(study.predicted_best()) == (0, 0, 1)


@given(st.integers(0, 1000), st.sampled_from(["larger", "smaller"]))
def test_the_predicted_best_is_the_best_of_all_combinations(seed, goal):
    study = Study(L9, np.random.default_rng(seed).lognormal(size=(9, 3)), goal)
    highest = max(study.predict(levels)[2] for levels in full_factorial([3] * 4))
    assert study.predict(study.predicted_best())[2] == pytest.approx(highest)
