"""What holds for every perceptor."""

import copy
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cds_gym import perception
from cds_gym._support import threads
from cds_gym._support.storage import save_arrays
from cds_gym.ngnle import PRESETS, Channel
from cds_gym.perception import GridPerceptor, SequencePerceptor, base

VOLTERRA = PRESETS["volterra"]


@pytest.fixture(params=["GridPerceptor", "SequencePerceptor", "VoronoiPerceptor", "EqualizingPerceptor"])
def kind(request):
    return getattr(perception, request.param)


def block(frames, seed, channel=VOLTERRA, memory=1.0, noise=0.02):
    rng = np.random.default_rng(seed)
    sent = channel.draw(frames, rng)
    return channel(sent, memory, noise, rng), sent


@pytest.mark.filterwarnings("ignore:nothing aligns")
@pytest.mark.parametrize("focus", [0, 1])
def test_labels_independent_of_the_samples_give_chance(kind, focus):
    model = kind(focus).fit(block(128, 0)[0], block(128, 1)[1])
    received, sent = block(256, 2)[0], block(256, 3)[1]
    assert np.mean(model.predict(received) == sent) == pytest.approx(1 / 16, abs=0.005)


@pytest.mark.parametrize("focus", [0, 1])
def test_nothing_beats_the_nearest_symbol_on_a_memoryless_gaussian_channel(kind, focus):
    channel = Channel(taps=(1.0,))
    received, sent = block(512, 1, channel, noise=0.05)
    nearest = np.mean(np.abs(received[..., None] - channel.levels).argmin(axis=-1) != sent)
    error = np.mean(kind(focus).fit(*block(512, 0, channel, noise=0.05)).predict(received) != sent)
    assert 0.98 * nearest <= error <= (1.02 if kind is SequencePerceptor else 2) * nearest


@pytest.mark.parametrize("focus", [0, 1])
def test_posteriors_sum_to_one_and_assurance_tracks_the_share_of_right_decisions(kind, focus):
    model = kind(focus).fit(*block(1024, 0))
    received, sent = block(256, 1)
    posteriors, (labels, assurance) = model.predict_proba(received), model.decide(received)
    assert posteriors.shape == (256, 126, 16)
    assert posteriors.min() >= 0
    np.testing.assert_allclose(posteriors.sum(axis=-1), 1, atol=1e-5)
    decided = np.take_along_axis(posteriors, labels[..., None], axis=-1)[..., 0]
    np.testing.assert_allclose(decided, posteriors.max(axis=-1), atol=1e-6)
    assert assurance == pytest.approx(decided.mean(dtype=float), abs=1e-5)
    assert 1 - assurance == pytest.approx(np.mean(labels != sent), rel=0.4)


@pytest.mark.parametrize("observation", ["real", "complex", "vector"])
@pytest.mark.parametrize("shape", [(5040,), (40, 126), (2, 4, 630)])
def test_any_leading_axes_and_kind_of_observation(kind, observation, shape):
    channel, rng = Channel(4, observation, taps=(1.0, 0.1)), np.random.default_rng(0)
    train, sent = rng.integers(4, size=(2, *shape))
    model = kind(1, situations=4).fit(channel(train, 1, 0.004, rng), train)
    received = channel(sent, 1, 0.004, rng)
    assert model.predict_proba(received).shape == (*shape, 4)
    assert np.mean(model.predict(received) != sent) < 0.003
    assert model.predict(received[..., :1]).shape == (*shape[:-1], 1)


def test_partial_fit_adds_to_the_model_and_fit_replaces_it(kind):
    (received, sent), (other, truth) = block(512, 0), block(256, 1)
    model = kind(1).partial_fit(received[:2], sent[:2])
    starved = np.mean(model.predict(other) != truth)
    for rows in np.array_split(np.arange(2, 512), 3):
        model.partial_fit(received[rows], sent[rows])
    whole = kind(1).fit(received, sent).predict(other)
    assert np.mean(model.predict(other) != truth) < min(starved, 1.25 * np.mean(whole != truth))
    np.testing.assert_array_equal(model.fit(received, sent).predict(other), whole)


def test_copies_and_saved_models_decide_and_learn_alike(kind, tmp_path):
    model, path = kind(1).fit(*block(32, 0)), tmp_path / "modèle reçu.npz"
    model.save(path)
    twins = [kind.load(path), copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
    assert kind(**json.loads(json.dumps(model.settings()))).settings() == model.settings()
    received = block(8, 2)[0]
    before = model.predict_proba(received)
    after = model.partial_fit(*block(32, 1)).predict_proba(received)
    assert not np.array_equal(before, after)
    for twin in twins:
        np.testing.assert_array_equal(twin.predict_proba(received), before)
        np.testing.assert_array_equal(twin.partial_fit(*block(32, 1)).predict_proba(received), after)


def test_results_depend_on_neither_threads_nor_chunks(kind, monkeypatch):
    model, received = kind(1).fit(*block(32, 0)), block(50, 1)[0]
    whole = model.predict_proba(received)
    monkeypatch.setattr(base, "CHUNK_SYMBOLS", 1000)
    results = []
    for count in (1, 3):
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        np.testing.assert_array_equal(model.predict_proba(received), whole)
        results.append(model.decide(received)[1])
    assert results[0] == results[1]


@pytest.mark.parametrize(("times", "count"), [(30, 1), (1e4, 1), (-1e12j, 40)])
def test_wild_training_samples_change_little(kind, times, count):
    (received, sent), (other, truth) = block(64, 0), block(128, 1)
    wild = received.copy()
    wild.flat[np.random.default_rng(0).choice(wild.size, count)] = times * received.std()
    clean = np.mean(kind(1).fit(received, sent).predict(other) != truth)
    assert np.mean(kind(1).fit(wild, sent).predict(other) != truth) < 1.2 * clean
    assert kind(1).spread(wild, sent) == pytest.approx(kind(1).spread(received, sent), rel=0.05)


def test_a_wild_sample_in_a_small_later_batch_changes_little(kind):
    (received, sent), (other, truth) = block(64, 0), block(128, 1)
    wild = np.r_[received[0, :9], 1e6]
    clean, spoiled = (
        np.mean(kind(0).fit(received, sent).partial_fit(each, sent[0, :10]).predict(other) != truth)
        for each in (received[0, :10], wild)
    )
    assert spoiled < 1.2 * clean


def test_the_callers_arrays_are_neither_changed_nor_kept(kind):
    (received, sent), other = block(32, 0), block(8, 1)[0]
    model, untouched = kind(1).fit(received, sent), kind(1).fit(*block(32, 0))
    model.decide(received), model.spread(received, sent), model.scaled(received, sent, 2)
    np.testing.assert_array_equal(received, block(32, 0)[0])
    received[:], sent[:] = 0, 0
    other.flags.writeable = False
    posteriors = [each.partial_fit(*block(4, 2)).predict_proba(other) for each in (model, untouched)]
    np.testing.assert_array_equal(*posteriors)


@pytest.mark.parametrize("kind", [GridPerceptor, SequencePerceptor])
@pytest.mark.parametrize(("gain", "offset"), [(1e-9, 0), (1e9, 0), (1, 500)])
def test_units_do_not_matter(kind, gain, offset):
    (received, sent), other = block(64, 0), block(64, 1)[0]
    moved = kind(1).fit(received * gain + offset, sent).predict(other * gain + offset)
    assert np.mean(moved != kind(1).fit(received, sent).predict(other)) < 1e-3


@pytest.mark.parametrize("kind", [GridPerceptor, SequencePerceptor])
@pytest.mark.filterwarnings("error")
@given(
    frames=st.integers(1, 3),
    time=st.integers(3, 20),
    used=st.integers(1, 4),
    signal=st.sampled_from([0, 1e-20, 1, 1e12]),
    noise=st.sampled_from([0, 1e-6, 1, 1e12]),
    seed=st.integers(0, 2**32 - 1),
)
def test_degenerate_training_data_and_far_outliers_give_valid_posteriors(
    kind, frames, time, used, signal, noise, seed
):
    rng = np.random.default_rng(seed)
    sent = rng.integers(used, size=(frames, time))
    model = kind(1, situations=4).fit(signal * sent + noise * rng.normal(size=sent.shape), sent)
    received = rng.normal(size=(2, 9)) * 10.0 ** rng.integers(-20, 14, size=(2, 9))
    np.testing.assert_allclose(model.predict_proba(received).sum(axis=-1), 1, atol=1e-5)
    assert np.isin(model.predict(received), sent).all()


@pytest.mark.parametrize("observation", ["real", "complex", "vector"])
def test_spread_and_scaled_follow_their_definitions(observation):
    channel = Channel(4, observation, noise_kind="signal-dependent")
    (received, sent), model = block(20, 0, channel), GridPerceptor(0, situations=4)

    def classes(values):
        values = np.moveaxis(values, 1, -1) if observation == "vector" else values[..., None]
        return [values[sent == label] for label in range(4)]

    spread = max(np.sqrt(each.var(axis=0).sum()) for each in classes(received))
    assert model.spread(received, sent) == pytest.approx(spread, rel=1e-4)
    for old, new in zip(classes(received), classes(model.scaled(received, sent, 1.5)), strict=True):
        np.testing.assert_allclose(new, old.mean(axis=0) + 1.5 * (old - old.mean(axis=0)), atol=1e-4)


BAD_BATCHES = {
    "finite": lambda y, x: (np.where(x == 3, np.nan, y), x),
    "magnitude": lambda y, x: (y.astype(complex) * 1e200, x),
    "labels from 0 to 15": lambda y, x: (y, x + 1),
    "not -1": lambda y, x: (y, x.astype(int) - 1),
    "array of integers": lambda y, x: (y, x.astype(float)),
    "shape of sent": lambda y, x: (y[:, 1:], x),
    "non-empty": lambda y, x: (y[:0], x[:0]),
    "real or complex numbers": lambda y, x: ("samples.csv", x),
    "up to 16 real numbers": lambda y, x: (np.zeros((len(x), 17, 126)), x),
}


def test_a_bad_batch_is_refused_and_leaves_the_model_as_it_was(kind):
    received, sent = block(8, 0)
    model = kind(1).fit(received, sent)
    before = model.predict_proba(received)
    for message, spoil in BAD_BATCHES.items():
        for learn in (model.fit, model.partial_fit):
            with pytest.raises(ValueError, match=message):
                learn(*spoil(received, sent))
    with pytest.raises(ValueError, match="as in fit"):
        model.partial_fit(received.real, sent)
    np.testing.assert_array_equal(model.predict_proba(received), before)


def test_bad_use_names_its_cause(kind, tmp_path):
    received, sent = block(8, 0)
    for name, value in [("focus", -1), ("focus", 5), ("focus", 1.0), ("situations", 1), ("situations", 257)]:
        with pytest.raises(ValueError, match=name):
            kind(**{name: value})
    with pytest.raises(ValueError, match="call fit"):
        kind().predict(received)
    with pytest.raises(ValueError, match="call fit"):
        kind().save(tmp_path / "model.npz")
    model = kind().fit(received, sent)
    with pytest.raises(ValueError, match="must be complex"):
        model.predict(received.real)
    with pytest.raises(ValueError, match="finite"):
        model.predict(np.full(5, complex(np.inf, 0)))
    with pytest.raises(ValueError, match="factor"):
        model.scaled(received, sent, float("nan"))
    with pytest.raises(ValueError, match="fewer frames"):
        model.predict_proba(np.broadcast_to(received[0], (10**7, 126)))


def test_a_damaged_or_foreign_file_is_refused(kind, tmp_path):
    model, path = kind().fit(*block(8, 0)), tmp_path / "model.npz"
    model.save(path)
    with pytest.raises(ValueError, match=f"holds a {kind.__name__}"):
        (SequencePerceptor if kind is GridPerceptor else GridPerceptor).load(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match="damaged"):
        kind.load(path)
    save_arrays(path, kind.__name__, kind.version, {**model.settings(), "situations": 4}, model.arrays())
    with pytest.raises(ValueError, match="damaged"):
        kind.load(path)


def test_importing_the_package_loads_no_perceptor():
    code = "import sys, cds_gym.perception; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
