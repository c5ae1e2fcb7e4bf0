import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from cds_gym.ngnle import Channel
from cds_gym.perception import VoronoiPerceptor

ECHO = Channel(taps=(1.0, 0.2))


def frames(count, seed, channel=ECHO, noise=0.01):
    rng = np.random.default_rng(seed)
    sent = channel.draw(count, rng)
    return channel(sent, 1.0, noise, rng), sent


def error(perceptor, received, sent):
    return np.mean(perceptor.predict(received) != sent)


@pytest.fixture(scope="module")
def trained():
    return VoronoiPerceptor(1).fit(*frames(64, 0))


def test_labels_independent_of_the_samples_give_chance_and_say_so():
    perceptor = VoronoiPerceptor(1).fit(frames(64, 0)[0], frames(64, 1)[1])
    decisions, assurance = perceptor.decide(frames(200, 2)[0])
    assert np.mean(decisions == frames(200, 3)[1]) == pytest.approx(1 / 16, abs=0.006)
    assert assurance < 0.11  # borders fitted to the same labels flatter the counts a little


def test_on_gaussian_noise_it_comes_near_the_closed_form_and_does_not_beat_it():
    channel = Channel(taps=(1.0,))
    best = 1 - (1 - 1.5 * norm.sf((5 * 0.04) ** -0.5)) ** 2
    perceptor = VoronoiPerceptor(0).fit(*frames(256, 0, channel, 0.04))
    assert 0.93 * best < error(perceptor, *frames(400, 1, channel, 0.04)) < 1.2 * best


def test_posteriors_sum_to_one_and_assurance_tracks_accuracy():
    perceptor = VoronoiPerceptor(1).fit(*frames(128, 0, noise=0.05))
    received, sent = frames(200, 1, noise=0.05)
    posteriors, (decisions, assurance) = perceptor.predict_proba(received), perceptor.decide(received)
    assert posteriors.sum(axis=-1) == pytest.approx(1, abs=1e-5)
    assert np.array_equal(posteriors.argmax(axis=-1), decisions)
    assert 1 - assurance == pytest.approx(np.mean(decisions != sent), rel=0.25)


def test_lag_weights_follow_the_taps():
    channel = Channel(taps=(1.0, 0.0, 0.15, 0.0))
    weights = VoronoiPerceptor(3).fit(*frames(128, 0, channel)).lag_weights_
    assert weights == pytest.approx([1, 0, 2 * 0.15, 0], abs=0.04)


def test_it_learns_memory_that_no_linear_filter_shows():
    def turned(count, seed):
        received, sent = frames(count, seed, Channel(taps=(1.0,)))
        earlier_power = np.pad(np.abs(ECHO.levels[sent]) ** 2, ((0, 0), (1, 0)))[:, :-1]
        return received * np.exp(0.03j * earlier_power), sent

    errors = [error(VoronoiPerceptor(focus).fit(*turned(64, 0)), *turned(200, 1)) for focus in (0, 1)]
    assert errors[1] < errors[0] / 3


def test_cells_gather_where_errors_do():
    rng = np.random.default_rng(0)
    points = rng.uniform(-1, 1, (2, 8000))
    perceptor = VoronoiPerceptor(0, 2, cells=200).fit(points, (points[0] > 0).astype(int))
    assert np.mean(np.abs(perceptor.structure_.centres[:, 0]) < 0.25) > 0.45  # a quarter of the samples


def stream(perceptor, turns, labelled):
    received, sent = frames(8 * len(turns), 1)
    errors = []
    for block, labels, turn in zip(
        np.split(received, len(turns)), np.split(sent, len(turns)), turns, strict=True
    ):
        held = perceptor.hold(block * np.exp(1j * turn))
        errors.append(np.mean(held.decisions != labels))
        if labelled:
            perceptor.confirm(held, labels)
    return np.array(errors)


@pytest.mark.parametrize("turn", [0.4, np.pi / 2])
def test_labels_bring_it_back_after_a_jump(trained, turn):
    errors = stream(copy.deepcopy(trained), [turn] * 12, labelled=True)
    assert errors[0] > 0.3
    assert errors[-4:].mean() < 0.02


def test_it_follows_slow_drift_with_no_labels_at_all(trained):
    turns = np.linspace(0, 0.3, 60)
    followed = stream(copy.deepcopy(trained), turns, labelled=False)[-5:].mean()
    frozen = stream(VoronoiPerceptor(1, patience=10**6).fit(*frames(64, 0)), turns, False)[-5:].mean()
    assert followed < 0.02
    assert frozen > 0.15


def test_held_samples_wait_unlearned_and_are_safe_from_the_caller(trained):
    late, prompt = copy.deepcopy(trained), copy.deepcopy(trained)
    received, sent = frames(4, 1)
    buffer = received.copy()
    held = late.hold(buffer)
    buffer[:] = 0
    late.hold(frames(4, 2)[0])
    assert np.array_equal(late.structure_.centres, trained.structure_.centres)
    late.confirm(held, sent)
    assert np.array_equal(late.posteriors_, prompt.partial_fit(received, sent).posteriors_)


def test_cells_that_samples_have_left_are_deleted_and_regrown_under_the_cap():
    received, sent = frames(250, 0)
    perceptor = VoronoiPerceptor(0, cells=100, memory=500).fit(received[:50], sent[:50])
    for row in range(50, 250, 5):
        corner = sent[row : row + 5] < 4
        perceptor.partial_fit(received[row : row + 5][corner], sent[row : row + 5][corner])
    assert len(perceptor.structure_) <= 100
    assert np.mean(perceptor.posteriors_.argmax(axis=1) < 4) > 0.8


def test_a_saved_or_pickled_model_decides_and_learns_the_same(trained, tmp_path):
    trained.save(tmp_path / "modèle 1.npz")
    twins = VoronoiPerceptor.load(tmp_path / "modèle 1.npz"), pickle.loads(pickle.dumps(trained))
    received, sent = frames(8, 1)
    assert np.array_equal(twins[0].predict_proba(received), trained.predict_proba(received))
    assert np.array_equal(*(twin.partial_fit(received, sent).predict_proba(received) for twin in twins))


@pytest.mark.parametrize("name", ["centres", "simplices", "cell_counts", "weights"])
def test_a_damaged_model_is_refused(trained, name):
    arrays = trained.arrays()
    with pytest.raises(ValueError, match="damaged"):
        VoronoiPerceptor.from_arrays(trained.settings(), arrays | {name: arrays[name][:2]})


@pytest.mark.filterwarnings("error")
@given(st.integers(0, 4), st.integers(1, 3), st.integers(1, 9), st.sampled_from([0, 1e-12, 1, 1e12]))
def test_any_small_batch_gives_proper_posteriors(focus, count, time, scale):
    rng = np.random.default_rng(time)
    received, sent = scale * rng.normal(size=(count, 3, time)), rng.integers(5, size=(count, time))
    perceptor = VoronoiPerceptor(focus, 5).fit(received, sent).partial_fit(received, sent)
    assert perceptor.predict_proba(received).sum(axis=-1) == pytest.approx(np.ones((count, time)), abs=1e-5)


def test_the_units_of_the_samples_do_not_matter():
    (received, sent), (other, truth) = frames(64, 0), frames(100, 1)
    assert error(VoronoiPerceptor(1).fit(1e-6 * received + 1e-3, sent), 1e-6 * other + 1e-3, truth) < 0.01


@pytest.mark.parametrize(
    "settings", [{"cells": 2}, {"cells": 10**7}, {"memory": 0}, {"patience": -1}, {"seed": "1"}, {"focus": 5}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        VoronoiPerceptor(**settings)


def test_misuse_is_named(trained):
    with pytest.raises(ValueError, match="no model yet"):
        VoronoiPerceptor().hold(frames(1, 0)[0])
    with pytest.raises(ValueError, match="hold"):
        trained.confirm(*frames(1, 0))
