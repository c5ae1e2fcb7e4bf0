from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cds_gym.ngnle import PRESETS, Channel, DirectDetection
from cds_gym.ngnle.noise import NOISES


def generator(seed=0):
    return np.random.default_rng(seed)


def split(channel, level, frames=1000, memory=1.0):
    """The noise-free output and the noise."""
    sent = channel.draw(frames, generator())
    clean = channel(sent, memory, 0, generator(1))
    return clean, channel(sent, memory, level, generator(1)) - clean


def test_jaeger_haas_is_the_benchmark():
    channel = PRESETS["jaeger-haas"]
    sent = channel.draw(3, generator())
    taps = [0.08, -0.12, 1, 0.18, -0.1, 0.091, -0.05, 0.04, 0.03, 0.01]
    q = np.array([np.convolve(row, taps)[2:128] for row in np.array([-3, -1, 3, 1])[sent]])
    np.testing.assert_allclose(channel(sent, 1, 0, generator()), q + 0.036 * q**2 - 0.011 * q**3, atol=1e-5)


def test_memory_scales_the_echoes_and_the_lag():
    sent = np.repeat([0, 1], 6)
    echo = Channel(2, "real", taps=(1, 0.2))(sent, 2, 0, generator())
    np.testing.assert_allclose(echo[[0, 1, 6, 7]], [-1, -1.4, 0.6, 1.4], atol=1e-6)
    lag = Channel(2, "real", taps=(1,), lag_symbols=1.5, persistence=0.9)(sent, 2, 0, generator())
    np.testing.assert_allclose(lag, np.r_[[-1] * 6, 1 - 2 * np.exp(-np.arange(1, 7) / 3)], atol=1e-6)


def test_saturation_and_nonlinear_phase():
    channel = Channel(taps=(1,), saturation=5.0, phase_rad=0.2)
    x = channel.levels
    expected = x / np.sqrt(1 + abs(x) ** 2 / 25) * np.exp(0.2j * abs(x) ** 2 / 10)
    np.testing.assert_allclose(channel(np.arange(16), 1, 0, generator()), expected, atol=1e-5)


@pytest.mark.parametrize("observation", ["real", "complex"])
@pytest.mark.parametrize("situations", [2, 4, 8, 16, 64, 256])
def test_neighbouring_levels_differ_in_one_bit(observation, situations):
    levels = Channel(situations, observation).levels
    first, second = np.nonzero(np.abs(levels[:, None] - levels) == 2)
    assert len(set(levels)) == len(set(first)) == situations
    assert (np.bitwise_count(first ^ second) == 1).all()


@pytest.mark.parametrize("kind", NOISES)
@pytest.mark.parametrize("observation", ["real", "complex", "vector"])
def test_noise_has_zero_mean_and_the_power_asked_for(kind, observation):
    clean, noise = split(Channel(4, observation, saturation=4.0, noise_kind=kind), 0.03, memory=2.0)
    assert np.mean(abs(noise) ** 2) / np.mean(abs(clean) ** 2) == pytest.approx(0.03, rel=0.04)
    assert abs(noise.mean()) < 0.015 * noise.std()


def class_a(x):
    return sum(
        stats.poisson.pmf(k, 0.05) * stats.norm.cdf(x, scale=np.sqrt((20 * k + 4) / 5)) for k in range(6)
    )


@pytest.mark.parametrize(
    ("kind", "cdf"),
    [
        ("gaussian", stats.norm.cdf),
        ("laplace", stats.laplace(scale=0.5**0.5).cdf),
        ("student-t", stats.t(5, scale=0.6**0.5).cdf),
        ("middleton", class_a),
        ("skewed", stats.gamma(4, loc=-2, scale=0.5).cdf),
    ],
)
def test_noise_follows_its_law(kind, cdf):
    _, noise = split(Channel(2, "real", taps=(1,), noise_kind=kind), 1.0)
    assert stats.kstest(noise.ravel(), cdf).pvalue > 0.001


def test_signal_dependent_noise_grows_with_the_signal():
    clean, noise = split(Channel(4, "real", taps=(1,), noise_kind="signal-dependent"), 0.1)
    ratio = noise[abs(clean) > 2].var() / noise[abs(clean) < 2].var()
    assert ratio == pytest.approx((0.3 + 0.7 * 9 / 5) / (0.3 + 0.7 / 5), rel=0.04)


@pytest.mark.parametrize("persistence", [0.0, 0.85])
def test_situations_are_even_and_persist(persistence):
    sent = Channel(4, persistence=persistence).draw(2000, generator())
    assert sent.shape == (2000, 126)
    np.testing.assert_allclose(np.bincount(sent.ravel()) / sent.size, 0.25, atol=0.012)
    assert np.mean(sent[:, 1:] == sent[:, :-1]) == pytest.approx(
        persistence + (1 - persistence) / 4, abs=0.004
    )


def test_direct_detection_has_its_square_law_and_echoes():
    channel = DirectDetection(taps=(1, *[0] * 39, 0.1), modulation_depth=0.6)
    for label, level in enumerate(channel.levels):
        settled = level + 0.1 * level**2  # ((1 + 0.6·level/3)² − 1) / (2·0.6/3)
        received = channel(np.full(126, label), 1, 0, generator(0))
        np.testing.assert_allclose(received[:, [20, 80]], [[settled, 1.1 * settled]] * 2, atol=5e-3)


@pytest.mark.parametrize(("memory", "dispersion"), [(1, 0), (2, 0), (1, 0.5)])
def test_direct_detection_passes_half_the_power_at_its_bandwidth_less_the_fading(memory, dispersion):
    channel = DirectDetection(
        dimension=8, bandwidth=0.25 * memory, modulation_depth=0.01, dispersion=dispersion
    )
    sent = np.tile([0, 0, 2, 2], 64)  # a square wave of ±3 at a quarter of the symbol rate
    received = channel(sent, memory, 0, generator(0)).T[64:192].ravel()
    amplitude = 2 * abs(np.fft.rfft(received)[32]) / len(received)
    fading = np.cos(dispersion * (np.pi / 2) ** 2 / 2)
    assert amplitude == pytest.approx(3 * 4 / np.pi * 0.5**0.5 * fading, rel=0.01)


@given(
    name=st.sampled_from(sorted(PRESETS)),
    kind=st.sampled_from(sorted(NOISES)),
    memory=st.floats(0, 10),
    noise=st.floats(0, 1e6),
    seed=st.integers(0, 2**32 - 1),
)
def test_output_is_finite_and_fixed_by_the_seed(name, kind, memory, noise, seed):
    channel = replace(PRESETS[name], noise_kind=kind)
    sent = channel.draw(2, generator(seed))
    received = channel(sent, memory, noise, generator(seed))
    assert received.shape == ((2, 2, 126) if channel.observation == "vector" else sent.shape)
    assert np.isfinite(received).all()
    np.testing.assert_array_equal(received, channel(sent, memory, noise, generator(seed)))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"situations": 1}, "situations"),
        ({"situations": 6}, "power of two"),
        ({"observation": "image"}, "observation"),
        ({"dimension": 100}, "dimension"),
        ({"taps": ()}, "taps"),
        ({"taps": 1.0}, "taps"),
        ({"taps": (1, float("nan"))}, "taps"),
        ({"taps": (1, 0.1j), "observation": "real"}, "taps"),
        ({"taps": (0, 1)}, "main tap"),
        ({"lookahead": 2}, "lookahead"),
        ({"lag_symbols": -1}, "lag_symbols"),
        ({"polynomial": "0.1"}, "polynomial"),
        ({"saturation": 0}, "saturation"),
        ({"phase_rad": 0.1, "observation": "real"}, "phase_rad"),
        ({"noise_kind": "pink"}, "noise_kind"),
        ({"persistence": 1}, "persistence"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        Channel(**settings)


def test_bad_calls_are_named():
    channel = Channel()
    for frames in (0, 10**12, 2.5):
        with pytest.raises(ValueError, match="frames"):
            channel.draw(frames, generator())
    for cause, arguments in {"memory": ([0], -1, 0), "noise": ([0], 1, np.nan), "sent": ([16], 1, 0)}.items():
        with pytest.raises(ValueError, match=cause):
            channel(*arguments, generator())
