import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cds_gym._support import threads
from cds_gym.fiber import Link, backpropagate, ofdm, propagate, transmit
from cds_gym.fiber.link import watts
from cds_gym.fiber.solver.gaussian import standard_normals
from cds_gym.fiber.waveform import link_steps

CLOCK = ofdm.sample_rate_hz(208)
DEVICES = [None, "cpu", *["cuda"] * torch.cuda.is_available()]


def error_db(found, wanted):
    return 20 * math.log10(np.linalg.norm(found - wanted) / np.linalg.norm(wanted) + 1e-30)


def block(samples=4096, power_dbm=-1, count=1, seed=0):
    waveform = ofdm.random_blocks(count, max(samples, 256), 0, np.random.default_rng(seed))[1]
    return waveform[:, :samples] * math.sqrt(watts(power_dbm))


def textbook(field, clock, link, steps):
    """Half a lossy linear step, the Kerr phase, and another half, in double precision."""
    km, alpha = link.span_km / steps, link.loss_db_per_km / (10 * math.log10(math.e))
    omega = 2 * np.pi * np.fft.fftfreq(field.shape[-1], 1 / clock)
    half = np.exp((-alpha / 2 + 0.5j * link.beta2_ps2_per_km * 1e-24 * omega**2) * km / 2)
    field = field.astype(complex)
    for _ in range(link.spans):
        for _ in range(steps):
            field = np.fft.ifft(np.fft.fft(field) * half)
            field *= np.exp(
                1j * link.gamma_per_w_km * abs(field) ** 2 * math.sinh(alpha * km / 2) * 2 / alpha
            )
            field = np.fft.ifft(np.fft.fft(field) * half)
        field *= math.exp(alpha * link.span_km / 2)
    return field


@pytest.mark.parametrize("samples", [1, 2, 7, 16, 32, 64, 128, 1001, 2048, 4096, 4100, 8192, 32768, 65536])
@pytest.mark.parametrize("device", DEVICES)
def test_every_kind_of_length_matches_a_textbook_solver(samples, device):
    field, link = block(samples, power_dbm=6, count=2), Link(spans=2)
    out = propagate(field, CLOCK, link, 3, device=device)
    assert out.dtype == np.complex64
    assert error_db(out, textbook(field, CLOCK, link, 3)) < -100


@given(st.integers(1, 700), st.integers(1, 13), st.integers(0, 3), st.floats(-10, 10))
def test_steps_add_up_to_the_span_and_backpropagation_undoes_them(samples, steps, spans, power_dbm):
    field, link = block(samples, power_dbm), Link(spans=spans)
    out = propagate(field, CLOCK, link, steps)
    assert error_db(out, textbook(field, CLOCK, link, steps)) < -80
    assert error_db(backpropagate(out, CLOCK, link, steps), field) < -70
    linear = replace(link, gamma_per_w_km=0)
    assert error_db(propagate(field, CLOCK, linear, steps), textbook(field, CLOCK, linear, 1)) < -90


@pytest.mark.parametrize(("rate", "power_dbm"), [(120, -3), (208, -1), (280, 6), (480, 2)])
def test_the_links_step_count_meets_the_error_bound_without_waste(rate, power_dbm):
    field, clock = block(8192, power_dbm, seed=1), ofdm.sample_rate_hz(rate)
    steps = link_steps(Link(), rate, power_dbm)
    converged = propagate(field, clock, Link(), 4 * steps + 1)
    assert error_db(propagate(field, clock, Link(), steps), converged) < -40
    assert error_db(propagate(field, clock, Link(), steps // 2), converged) > -43


def test_default_steps_serve_the_hardest_field_of_a_batch():
    fields = np.concatenate([block(power_dbm=-30), block(power_dbm=5), np.zeros((1, 4096))])
    out = propagate(fields, CLOCK, Link())
    assert error_db(out[1], propagate(fields[1], CLOCK, Link(), 301)) < -40
    assert not out[2].any()


def pulse_times(samples=1024, clock=1e12):
    return (np.arange(samples) - samples / 2) / clock


def test_a_gaussian_pulse_broadens_by_the_closed_form():
    time, width, link = pulse_times(), 20e-12, Link(spans=1, span_km=40, gamma_per_w_km=0)
    out = propagate(np.exp(-(time**2) / (2 * width**2)), 1e12, link)
    chirped = width**2 - 1j * link.beta2_s2_per_km * 40
    assert error_db(out, width / np.sqrt(chirped) * np.exp(-(time**2) / (2 * chirped))) < -90


@pytest.mark.parametrize(("beta2", "holds"), [(-22.1, True), (22.1, False)])
def test_a_soliton_holds_its_shape_only_under_anomalous_dispersion(beta2, holds):
    link = Link(spans=1, span_km=50, loss_db_per_km=0, beta2_ps2_per_km=beta2)
    soliton = math.sqrt(22.1 / (1.1 * 10**2)) / np.cosh(pulse_times() / 10e-12)
    error = error_db(abs(propagate(soliton, 1e12, link)), soliton)
    assert error < -40 if holds else error > -6


@pytest.mark.parametrize("peak_w", [1e-3, 0.016, 0.02, 1.0])
def test_self_phase_modulation_matches_its_closed_form_at_any_angle(peak_w):
    field, link = np.sqrt(np.linspace(0, peak_w, 256)), Link(spans=3, beta2_ps2_per_km=0)
    effective_km = (1 - 10**-1.6) / (0.02 * math.log(10))
    assert error_db(propagate(field, CLOCK, link, 1), field * np.exp(3.3j * effective_km * field**2)) < -90


@pytest.mark.parametrize(("samples", "device"), [(32768, None), (30001, None), (32768, "cpu")])
@pytest.mark.parametrize("spans", [1, 8])
def test_amplifier_noise_is_white_circular_and_independent_between_spans_and_fields(samples, device, spans):
    link = Link(spans=spans, gamma_per_w_km=0, beta2_ps2_per_km=0)  # repeated noise would add in amplitude
    noise = propagate(np.zeros((2, samples)), CLOCK, link, 1, np.random.default_rng(0), device=device)
    photon_j = 6.626e-34 * 2.998e8 / 1550e-9
    noise = noise / math.sqrt(spans * (10 ** (1.6 + 0.477) - 1) * photon_j / 2 * CLOCK / 2)
    parts = np.concatenate([noise.real, noise.imag, np.roll(noise.real, 1, axis=1)])
    np.testing.assert_allclose(np.cov(parts), np.eye(6), atol=0.03)


def test_the_noise_generator_is_gaussian_into_its_tails():
    draws = standard_normals(1_000_000, np.uint64(5))
    assert stats.kstest(draws[::5], "norm").pvalue > 0.01
    assert (abs(draws) > 3.5).mean() == pytest.approx(2 * stats.norm.sf(3.5), rel=0.1)


def test_results_do_not_depend_on_the_number_of_threads(monkeypatch):
    results = []
    for count in (1, 3):
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        out = propagate(block(count=20), CLOCK, Link(spans=2), 4, np.random.default_rng(1))
        results.append((out, *transmit(Link(spans=2), frames=300, seed=2)))
    for first, second in zip(*results, strict=True):
        np.testing.assert_array_equal(first, second)


def test_any_shape_and_layout_is_taken_and_left_unchanged():
    fields = block(256, count=6).reshape(2, 3, 256)
    before = fields.copy()
    out = propagate(fields.swapaxes(0, 1)[..., ::-1], CLOCK, Link(spans=1), 2)
    np.testing.assert_array_equal(out[2, 1], propagate(fields[1, 2, ::-1].tolist(), CLOCK, Link(spans=1), 2))
    np.testing.assert_array_equal(fields, before)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"field": []}, "field"),
        ({"field": 1.0}, "field"),
        ({"field": ["a"]}, "field"),
        ({"field": [1, np.nan]}, "finite"),
        ({"field": [1e30]}, "no larger"),
        ({"field": np.broadcast_to(0j, 2**30)}, "samples in a field"),
        ({"field": np.broadcast_to(0j, (2**30, 64))}, "samples in all fields"),
        ({"field": block(64, 30), "link": Link(spans=4), "steps_per_span": None}, "steps_per_span"),
        ({"sample_rate_hz": 0}, "sample_rate_hz"),
        ({"link": {"spans": 2}}, "link"),
        ({"steps_per_span": 0}, "steps_per_span"),
        ({"steps_per_span": 2.5}, "steps_per_span"),
        ({"rng": 7}, "rng"),
        ({"device": "abacus"}, "device"),
        ({"device": "cuda:99"}, "device"),
    ],
)
def test_bad_arguments_are_named_in_one_line(changes, named):
    arguments = {"field": np.ones(64), "sample_rate_hz": CLOCK, "link": Link(), "steps_per_span": 1}
    with pytest.raises(ValueError, match=named) as caught:
        propagate(**arguments | changes)
    assert "\n" not in str(caught.value)
