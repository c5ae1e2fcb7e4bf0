"""Intervals against closed forms, and verdicts against simulated comparisons whose truth is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cds_experiments.analysis import Ranking, interval, paired_difference, ratio_interval

EPISODES, COMPARISONS = 100, 1000
# Standard deviations of a seed's luck, of an agent's own luck on an episode, and of the residual.
SPREADS = {"seeds": (1, 0.5, 1), "episodes": (0.05, 1, 1), "residuals": (0, 0, 1)}


def simulate(rng, seeds, spread, agents=2):
    """Equal agents' scores, [agents, seeds, episodes], on episodes whose shared luck is large."""
    shapes = (agents, seeds, 1), (agents, 1, EPISODES), (agents, seeds, EPISODES)
    return rng.normal(0, 5, EPISODES) + sum(map(rng.normal, (0, 0, 0), SPREADS[spread], shapes))


def called_different(seeds, spread, lead=0):
    rng = np.random.default_rng(seeds)
    pairs = (simulate(rng, seeds, spread) for _ in range(COMPARISONS))
    return np.mean([" wins " in Ranking({"a": a + lead, "b": b}).verdict("e", "score") for a, b in pairs])


@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize("seeds", [1, 2, 3, 5, 10])
def test_equal_agents_are_seldom_called_different(seeds, spread):
    share = called_different(seeds, spread)
    print(f"{seeds} seeds, {spread}: {share:.1%}")
    assert share <= 0.08


def test_a_lead_of_three_seed_deviations_is_found_at_five_seeds():
    share = called_different(5, "seeds", lead=3)
    print(f"found: {share:.1%}")
    assert share >= 0.9


def test_among_six_equal_agents_any_false_claim_is_as_rare_as_between_two():
    rng = np.random.default_rng(0)
    rankings = [Ranking(dict(zip("abcdef", simulate(rng, 5, "seeds", 6), strict=True))) for _ in range(300)]
    assert np.mean([any(map(one.beaten_by, one.order)) for one in rankings]) <= 0.08
    assert np.mean([any(lead.low > 0 for lead in one.differences.values()) for one in rankings]) > 0.2


def test_sure_leads_do_not_raise_the_bar_for_a_closer_one():
    base = np.arange(6.0)
    scores = {"first": np.add(base, [1, 2, 3, 0, 1, 4]), "second": base, "last": base - 100}
    assert 0.05 / 3 < stats.ttest_rel(scores["first"], base).pvalue < 0.05
    assert Ranking(scores).beaten_by("first") == ["second", "last"]


def test_without_seeds_it_is_the_paired_t_test():
    first, second = np.random.default_rng(0).normal(size=(2, 12))
    expected = stats.ttest_rel(first, second)
    for found in (paired_difference(first, second), paired_difference([first] * 3, second)):
        assert (found.low, found.high) == pytest.approx(expected.confidence_interval())
        assert found.p_value == pytest.approx(expected.pvalue)
    picked = paired_difference(first, second, claims=10)
    assert (picked.low, picked.high) == pytest.approx(expected.confidence_interval(0.995))


def test_when_episodes_treat_agents_alike_it_is_welchs_test_of_the_seeds():
    rng = np.random.default_rng(0)
    first, second, luck = rng.normal(0, 3, 4), rng.normal(0, 1, 7), rng.normal(0, 100, 50)
    found = paired_difference(first[:, None] + luck, second[:, None] + luck)
    expected = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert (found.low, found.high) == pytest.approx(expected)


def test_the_residuals_count_once():
    scores = np.random.default_rng(0).normal(size=(200, 40, 40))
    widths = [found.high - found.estimate for found in map(interval, scores)]
    assert np.mean(widths) == pytest.approx(2 / 40, rel=0.1)


def test_a_share_holds_its_level_although_its_denominator_varies():
    rng = np.random.default_rng(0)
    bounds = rng.uniform(1, 19, (500, 1, EPISODES))
    returns = bounds * (0.8 + rng.normal(0, 0.01, (500, 5, 1)) + rng.normal(0, 0.1, (500, 5, EPISODES)))
    shares = list(map(ratio_interval, returns, bounds))
    assert shares[0].estimate == pytest.approx(returns[0].mean() / bounds[0].mean())
    assert 0.92 <= np.mean([share.low < 0.8 < share.high for share in shares]) <= 0.98


@given(st.integers(0, 1000), st.integers(2, 6))
def test_an_agent_never_beats_its_own_copy(seed, copies):
    scores = np.random.default_rng(seed).choice([0.1, 0.7], 20, p=[0.9, 0.1])
    lead = paired_difference([scores] * copies, scores)
    assert lead.low <= 0 <= lead.high


def test_the_verdict_says_who_wins_only_when_the_lead_is_clear():
    scores = {"weak": np.array([1, 5, 3, 7]), "strong": np.array([3, 7, 5])}
    assert Ranking(scores).verdict("e", "return", ".1f") == (
        "On e, strong wins with return 5.0. It leads the next, weak, by 2.0 [2.0, 2.0]."
    )
    scores |= {"close": np.array([6, 2, 6]), "lone": np.array([[0, 0, 0]])}
    assert Ranking(scores).verdict("e", "return", ".1f") == (
        "On e, strong scores highest (return 5.0), but not clearly above close. "
        "A verdict against lone needs at least two seeds and two episodes."
    )


@pytest.mark.parametrize("second", [np.zeros(4), np.zeros((2, 2, 3)), []])
def test_scores_that_cannot_be_paired_are_refused(second):
    with pytest.raises(ValueError, match="episodes"):
        paired_difference(np.zeros(3), second)
