from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cds_experiments.cli.calibrate_selection import FULL
from cds_experiments.reproduce.learning.report import winners
from cds_gym.selection import Table
from cds_gym.selection.modulation.data_sets import PAPER, GeneratedSignals, plan
from cds_gym.selection.modulation.measure import measure
from cds_gym.selection.modulation.portfolio import PORTFOLIO
from cds_gym.selection.modulation.recognition import Recognition

TABLE = Table.load()
DATA_SETS = plan(GeneratedSignals(), **FULL)


def make(source=TABLE, **settings):
    return gym.make("cds_gym:AlgorithmSelection-v0", source=source, **settings)


def test_the_shipped_table_is_what_the_code_measures_today():
    assert list(zip(TABLE.algorithm, TABLE.setting, strict=True)) == [
        (c.algorithm, c.setting) for c in PORTFOLIO
    ]
    recipes = [(d.split, d.snr_db, " ".join(d.modulations), d.train_frames) for d in DATA_SETS]
    assert list(zip(TABLE.split, TABLE.snr_db, TABLE.modulations, TABLE.train_frames, strict=True)) == recipes
    row = TABLE.name.tolist().index("dataset5")
    again = measure(DATA_SETS[row], GeneratedSignals())
    np.testing.assert_allclose(again["description"], [TABLE.flatness[row], TABLE.separation[row]], rtol=1e-3)
    # Rounding differs between processors, and training a network or a forest magnifies it.
    assert np.median(abs(again["accuracy"] - TABLE.accuracy[row])) < 0.003
    np.testing.assert_allclose(again["accuracy"], TABLE.accuracy[row], atol=0.05)


def test_splits_share_no_signal_even_where_their_recipes_are_the_same():
    firsts = [d.frames(GeneratedSignals())[0] for d in DATA_SETS if d.name == "dataset5" and d.index < 10]
    assert len(firsts) == 6
    assert len(np.unique(np.concatenate(firsts)[:, :2], axis=0)) == 6 * 1500
    assert len({(d.split, d.index) for d in DATA_SETS}) == len(DATA_SETS)  # the seed of its signals


def test_each_split_has_the_papers_data_sets_and_plays_only_its_own():
    for split in ("train", "validation", "test"):
        workload = Recognition(TABLE, split)
        assert all(len(workload.named(name)) >= 2 for name in PAPER)
        assert set(TABLE.split[workload.draw(np.random.default_rng(0), 2000).rows]) == {split}


def test_no_algorithm_is_best_on_more_than_half_of_the_tasks():
    shares = winners(TABLE)["all tasks"]
    assert shares.sum() > 99
    assert shares.max() <= 50


@given(st.floats(1e-4, 10), st.booleans(), st.integers(0, 26), st.integers(0, 99))
def test_the_reward_follows_its_definition(deadline_s, time_first, choice, row):
    env = make()
    env.reset(options={"tasks": env.workload.tasks([row], time_first, deadline_s)})
    observation, reward, terminated, truncated, info = env.step(choice)
    used = TABLE.seconds[row, choice] / deadline_s
    assert reward == pytest.approx(TABLE.accuracy[row, choice] * (used <= 1) * (1 - time_first * used**0.5))
    assert (terminated, truncated, info["missed"]) == (False, True, used > 1)
    assert info["regret"] == pytest.approx(env.oracle_return() - reward)
    assert info["right"] >= info["best"]
    assert observation in env.observation_space


def test_right_means_within_one_error_each_way_and_never_a_missed_deadline():
    accuracy, seconds = np.full_like(TABLE.accuracy, 0.1), np.full_like(TABLE.seconds, 0.01)
    accuracy[:, :4] = 0.5, 0.47, 0.46, 0.9  # an error is 0.0158
    seconds[:, 3] = 1.05
    table = replace(TABLE, accuracy=accuracy, seconds=seconds, time_error=np.full(len(PORTFOLIO), 0.1))
    right = Recognition(table, "train").tasks(0, False, [1.0, 1.1, 1.2]).right
    assert [np.flatnonzero(row).tolist() for row in right] == [[0, 1], [0, 1, 3], [3]]


def test_data_sets_and_priorities_change_within_an_episode_at_their_rates():
    tasks = Recognition(TABLE, "train").draw(np.random.default_rng(0), 20_000)
    assert np.mean(np.diff(tasks.rows) != 0) == pytest.approx(1 / 16, rel=0.1)
    assert np.mean(np.diff(tasks.observations[:, 5]) != 0) == pytest.approx(1 / 32, rel=0.1)


def test_offline_evaluation_gives_the_reward_of_a_step_and_the_oracle_takes_the_best():
    env, twin = make(steps=5, evaluations_per_step=27), make(steps=5)
    env.reset(seed=3)
    twin.reset(seed=3)
    for _ in range(5):
        env.step(0)
    rewards = np.array([[env.evaluate_past(task, choice) for choice in range(27)] for task in range(5)])
    assert sum(twin.step(choice)[1] for choice in rewards.argmax(axis=1)) == pytest.approx(
        env.oracle_return()
    )
    assert rewards.max(axis=1).sum() == pytest.approx(env.oracle_return())


def test_offline_evaluation_reaches_only_the_past_and_keeps_to_its_budget():
    env = make(evaluations_per_step=2)
    env.reset(seed=0)
    env.step(0)
    for task, choice in [(1, 0), (-1, 0), (0, 27), (0.0, 0)]:
        with pytest.raises(ValueError, match="must be a whole number"):
            env.evaluate_past(task, choice)
    assert env.evaluate_past(0, 1) == env.evaluate_past(0, 1)
    with pytest.raises(ValueError, match="no offline evaluation is left"):
        env.evaluate_past(0, 1)
    env.step(0)
    env.reset()
    with pytest.raises(ValueError, match="no offline evaluation is left"):
        env.evaluate_past(0, 1)


def test_portfolios_offer_algorithms_or_one_algorithms_settings():
    assert (
        len(set(make(portfolio="algorithms").rules.algorithms))
        == make(portfolio="algorithms").action_space.n
        == 8
    )
    assert make(portfolio="forest").rules.algorithms == ("forest",) * 6


@pytest.mark.parametrize(
    "settings",
    [
        *({"source": 3}, {"split": "dev"}, {"portfolio": "oak"}, {"fold": 2}),
        *({"steps": 0}, {"steps": 10**9}, {"evaluations_per_step": -1}, {"validation_fold": "no"}),
    ],
)
def test_bad_settings_are_refused_by_name(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        make(**settings)


@pytest.mark.parametrize(
    "arguments", [([], True, 1), (189, True, 1), (0, 0.5, 1), (0, True, np.nan), (0, True, 0)]
)
def test_bad_tasks_are_refused(arguments):
    with pytest.raises(ValueError, match="must"):
        Recognition(TABLE, "train").tasks(*arguments)


def test_a_truncated_table_is_refused(tmp_path):
    TABLE.save(tmp_path / "table.npz", {})
    (tmp_path / "table.npz").write_bytes((tmp_path / "table.npz").read_bytes()[:-500])
    with pytest.raises(ValueError, match=r"table\.npz is damaged"):
        make(tmp_path / "table.npz")
