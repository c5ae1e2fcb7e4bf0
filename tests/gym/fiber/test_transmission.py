import math
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from cds_gym.fiber import (
    CONSTELLATION,
    Link,
    bit_error_rate,
    nearest_symbol,
    ofdm,
    q_factor_db,
    transmit,
    transmit_symbol_level,
)
from cds_gym.fiber.noise import noise_terms

LINEAR = Link(gamma_per_w_km=0, residual_km=0)


def ber(block):
    return bit_error_rate(block[0], nearest_symbol(block[1]))


def snr_db(block):
    return 10 * math.log10(10 / np.mean(abs(block[1] - CONSTELLATION[block[0]]) ** 2))


def test_labels_are_gray_coded():
    np.testing.assert_array_equal(nearest_symbol(CONSTELLATION + 0.9 - 0.9j), np.arange(16))
    first, second = np.nonzero(abs(CONSTELLATION[:, None] - CONSTELLATION) == 2)
    assert len(first) == 48
    assert bit_error_rate(first, second) == 1 / 4


@given(st.complex_numbers(max_magnitude=10))
def test_nearest_symbol_is_the_nearest(point):
    assert abs(CONSTELLATION[nearest_symbol(point)] - point) <= abs(CONSTELLATION - point).min() + 1e-5


def test_the_papers_seven_decibels():
    assert q_factor_db(4.4e-3) - q_factor_db(0.12) == pytest.approx(6.98, abs=0.03)
    assert q_factor_db(norm.sf(10)) == pytest.approx(20)


def test_exactly_126_bins_carry_the_unit_power():
    waveform = ofdm.random_blocks(1, 32768, 0, np.random.default_rng(0))[1]
    powers = (abs(np.fft.fft(waveform.reshape(-1, 256))) ** 2).mean(axis=0)
    assert set(np.nonzero(powers > 1e-6)[0]) == {*range(1, 64), *range(193, 256)}
    assert np.mean(abs(waveform) ** 2) == pytest.approx(1, rel=0.015)


@pytest.mark.parametrize(("spans", "guard"), [(0, 0), (1, 0), (7, 1), (20, 16), (33, 255), (200, 0)])
def test_exact_compensation_of_a_linear_link_returns_the_symbols(spans, guard):
    link = replace(LINEAR, spans=spans, guard_samples=guard)
    sent, received = transmit(link, 400, frames=130, amplifier_noise=False)
    assert sent.shape == received.shape == (130, 126)
    assert (sent.dtype, received.dtype) == (np.uint8, np.complex64)
    np.testing.assert_allclose(received, CONSTELLATION[sent], atol=1e-3)


@pytest.mark.parametrize(("snr", "expected", "guard"), [(14.94, 4.7e-3, 0), (13.86, 1.03e-2, 32)])
def test_a_linear_link_has_the_launch_power_asked_for_and_the_ber_of_gray_16_qam(snr, expected, guard):
    link = replace(LINEAR, guard_samples=guard)
    block = transmit(link, 208, snr + 30 + 10 * math.log10(noise_terms(link, 208)[0]), frames=4096)
    assert snr_db(block) == pytest.approx(snr, abs=0.03)
    assert ber(block) == pytest.approx(expected, rel=0.035)
    gaussian = transmit_symbol_level(10 ** (-snr / 10), 0, 4096, np.random.default_rng(0), nonlinear_share=0)
    assert ber(gaussian) == pytest.approx(expected, rel=0.035)


# From an independent implementation, whose sampling error is about 5%, and 15% below 3e-4.
@pytest.mark.parametrize(
    ("rate", "power_dbm", "residual_km", "guard", "snr", "expected"),
    [
        (208, -6, 0, 0, 15.0, 4.6e-3),
        (208, 2, 0, 0, 16.4, 2.3e-3),
        (208, -1, 0, 0, 18.4, 1.1e-4),
        (208, -1, 18, 0, 14.5, 7.7e-3),
        (208, -1, 18, 16, 18.3, 1.4e-4),
        (236, -1, 18, 0, None, 1.4e-2),
        (280, 0, 18, 0, 12.3, 2.6e-2),
        (352, 1, 18, 0, None, 5.1e-2),
        (400, 1, 18, 0, None, 6.8e-2),
    ],
)
def test_reference_figures(rate, power_dbm, residual_km, guard, snr, expected):
    link = Link(residual_km=residual_km, guard_samples=guard)
    block = transmit(link, rate, power_dbm, frames=2048 if expected < 2e-2 else 768)
    assert ber(block) == pytest.approx(expected, rel=0.12 if expected > 3e-4 else 0.4)
    assert snr is None or snr_db(block) == pytest.approx(snr, abs=0.25)


@pytest.mark.parametrize(("residual_km", "guard"), [(18, 0), (48, 0), (48, 15)])
def test_the_equaliser_has_converged_on_every_subcarrier(residual_km, guard):
    sent, received = transmit(Link(spans=4, residual_km=residual_km, guard_samples=guard), 300, 4, 2048)
    gains = (received * CONSTELLATION[sent].conj()).mean(axis=0) / (abs(CONSTELLATION[sent]) ** 2).mean(
        axis=0
    )
    sampling_error = 10 ** (-snr_db((sent, received)) / 20) / math.sqrt(2048)
    assert np.sqrt(np.mean(abs(gains - 1) ** 2)) < 1.5 * sampling_error


def test_backpropagation_gains_little_at_unchanged_power_and_much_at_its_own_best():
    link = Link(residual_km=0)
    plain = snr_db(transmit(link, 208, -1, 128))
    assert 1 < snr_db(transmit(link, 208, -1, 128, backpropagation_steps=20)) - plain < 2
    assert 7 < snr_db(transmit(link, 208, 7, 128, backpropagation_steps=40)) - plain < 9


def test_a_seed_fixes_the_frames_and_data_never_repeats():
    link = Link(spans=1)
    short, long, other = (transmit(link, frames=n, seed=seed) for n, seed in ((5, 1), (300, 1), (300, 2)))
    np.testing.assert_array_equal(short[1], long[1][:5])
    assert len(np.unique(np.concatenate([long[0], other[0]]), axis=0)) == 600


def test_propagations_memory_does_not_grow_with_the_frame_count(monkeypatch):
    monkeypatch.setattr("cds_gym._support.threads.thread_count", lambda: 2)
    link = Link(spans=1)
    transmit(link, frames=1)
    tracemalloc.start()
    sent, received = transmit(link, frames=20_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - sent.nbytes - received.nbytes < 8e6  # the whole waveform would be 41 MB


@pytest.mark.parametrize(
    "settings",
    [
        {"spans": -1},
        {"spans": 2.5},
        {"spans": True},
        {"residual_km": -1},
        {"residual_km": "18"},
        {"guard_samples": 10**9},
        {"noise_figure_db": math.nan},
        {"span_km": 0},
        {"span_km": 5000},
        {"gamma_per_w_km": math.inf},
    ],
)
def test_a_bad_link_setting_is_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        Link(**settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"link": None},
        {"rate_gbps": 0},
        {"rate_gbps": 208e9},
        {"rate_gbps": 10_000, "link": Link(spans=1000)},
        {"power_dbm": math.nan},
        {"power_dbm": 1000},
        {"frames": 0},
        {"frames": 10**12},
        {"seed": -1},
        {"seed": "one"},
        {"amplifier_noise": "no"},
        {"backpropagation_steps": 0},
    ],
)
def test_a_bad_transmission_setting_is_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        transmit(**{"link": Link()} | settings)


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (nearest_symbol, ([np.nan],)),
        (nearest_symbol, ("abc",)),
        (bit_error_rate, ([1, 2], [1])),
        (bit_error_rate, ([], [])),
        (bit_error_rate, ([16], [0])),
        (bit_error_rate, ([0], [1 + 1j])),
        (q_factor_db, (-0.1,)),
    ],
)
def test_bad_symbols_and_labels_are_refused(function, arguments):
    with pytest.raises(ValueError, match="must"):
        function(*arguments)
