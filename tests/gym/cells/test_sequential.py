import math

import numpy as np
import pytest

from cds_gym.cells import SequentialTest, Verdict

TEST = SequentialTest(stray=0.05, real=0.2, false_alarm=0.05, miss=0.1)


def verdicts(outcomes):
    return TEST.verdicts(*np.nonzero(outcomes), np.full(len(outcomes), outcomes.shape[1]))


def test_verdicts_match_a_test_run_one_trial_at_a_time():
    outcomes = np.random.default_rng(0).random((500, 30)) < 0.11
    ratios = np.where(outcomes, math.log(0.2 / 0.05), math.log(0.8 / 0.95)).cumsum(axis=1)
    sides = (ratios >= math.log(0.9 / 0.05)).astype(int) - (ratios <= math.log(0.1 / 0.95))
    expected = sides[np.arange(500), (sides != 0).argmax(axis=1)]
    assert set(expected) == set(Verdict)
    assert np.array_equal(verdicts(outcomes), expected)


def test_error_rates_stay_within_walds_bounds():
    draws = np.random.default_rng(1).random((4000, 400))
    assert 0.01 < np.mean(verdicts(draws < 0.05) == Verdict.CONFIRMED) < 0.05 / 0.9
    assert 0.02 < np.mean(verdicts(draws < 0.2) == Verdict.REJECTED) < 0.1 / 0.95


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="stray"):
        SequentialTest(stray=0.5, real=0.1)
    with pytest.raises(ValueError, match="total"):
        TEST.verdicts(np.array([3]), np.array([0]), np.array([1]))
