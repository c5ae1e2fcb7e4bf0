"""Two polarisations, unequal spans and third-order dispersion, on every device that is here."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import unitary_group

from cds_gym._support import threads
from cds_gym.fiber import Link, Span, backpropagate, propagate

CLOCK = 128e9
TORCH_DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]
DEVICES = [None, *TORCH_DEVICES]
UNEQUAL = [
    Span(60, 0.22, -21.0, 1.3, 5.0, beta3_ps3_per_km=0.14),
    Span(95, 0.17, -26.5, 0.8, 6.0, beta3_ps3_per_km=-0.3),
    Span(40, 0.25, 4.0, 1.9, 4.5),
]


def error_db(found, wanted):
    return 20 * math.log10(np.linalg.norm(found - wanted) / np.linalg.norm(wanted) + 1e-30)


def noise_like(*shape, watts=2e-3, seed=0):
    parts = np.random.default_rng(seed).normal(size=(2, *shape))
    return ((parts[0] + 1j * parts[1]) * math.sqrt(watts / 2)).astype(np.complex64)


def textbook(field, clock, spans, steps):
    """Half a lossy linear step, the Kerr phase, and another half, in double precision."""
    derivative = 2j * np.pi * np.fft.fftfreq(field.shape[-1], 1e12 / clock)
    field = field.astype(complex)
    for span in spans:
        km, alpha = span.length_km / steps, span.loss_db_per_km / (10 * math.log10(math.e))
        dispersion = -0.5j * span.beta2_ps2_per_km * derivative**2 + span.beta3_ps3_per_km / 6 * derivative**3
        half = np.exp((dispersion - alpha / 2) * km / 2)
        kerr = 8 / 9 * span.gamma_per_w_km * math.sinh(alpha * km / 2) * 2 / alpha
        for _ in range(steps):
            field = np.fft.ifft(np.fft.fft(field) * half)
            field *= np.exp(1j * kerr * (abs(field) ** 2).sum(axis=-2, keepdims=True))
            field = np.fft.ifft(np.fft.fft(field) * half)
        field *= math.exp(alpha * span.length_km / 2)
    return field


@pytest.mark.parametrize("samples", [3, 64, 1001, 8192, 16384, 40_000, 262_144])
@pytest.mark.parametrize("device", DEVICES)
def test_every_kind_of_length_matches_a_textbook_solver(samples, device):
    field = noise_like(2, samples)
    out = propagate(field, CLOCK, UNEQUAL[:2], 2, polarizations=2, device=device)
    assert error_db(out, textbook(field, CLOCK, UNEQUAL[:2], 2)) < -100


@pytest.mark.parametrize("device", DEVICES)
@given(st.integers(8, 400), st.integers(1, 70), st.lists(st.sampled_from(UNEQUAL), max_size=4))
def test_any_spans_match_it_and_backpropagation_undoes_them(device, samples, steps, spans):
    field, settings = noise_like(3, 2, samples), {"polarizations": 2, "device": device}
    out = propagate(field, CLOCK, spans, steps, **settings)
    assert error_db(out, textbook(field, CLOCK, spans, steps)) < -75
    assert error_db(backpropagate(out, CLOCK, spans, steps, **settings), field) < -70


@pytest.mark.parametrize("peer", ["sionna", "opticommpy"])
@pytest.mark.parametrize("case", ["scalar", "manakov", "unequal"])
@pytest.mark.parametrize("device", DEVICES)
def test_agrees_with_the_stored_outputs_of_other_libraries(peer, case, device):
    """make_peer_outputs.py makes the file. Our solver takes its default steps."""
    with np.load(Path(__file__).with_name("peer_outputs.npz")) as stored:
        field, theirs, spans = stored[f"{case}_in"], stored[f"{case}_{peer}"], stored[f"{case}_spans"]
    out = propagate(field, CLOCK, [Span(*row) for row in spans], polarizations=len(field), device=device)
    linear = [replace(Span(*row), gamma_per_w_km=0) for row in spans]
    assert error_db(propagate(field, CLOCK, linear, 1, polarizations=len(field)), theirs) > -10
    assert error_db(out, theirs) < -45


def test_a_vector_soliton_keeps_its_shape_and_gains_its_phase():
    time_ps, width_ps, km = np.arange(1024) - 512.0, 10, 30
    peak_w = 22.1 / (8 / 9 * 1.1 * width_ps**2)
    soliton = np.array([[0.6], [0.8j]]) * math.sqrt(peak_w) / np.cosh(time_ps / width_ps)
    out = propagate(soliton, 1e12, [Span(km, loss_db_per_km=0)], 400, polarizations=2)
    assert error_db(out, soliton * np.exp(0.5j * 22.1 * km / width_ps**2)) < -55


@pytest.mark.parametrize(("pump_polarization", "factor"), [(0, 2), (1, 1)])
def test_a_pump_turns_a_parallel_probe_twice_as_far_as_a_crossed_one(pump_polarization, factor):
    span, pump_w, field = Span(), 5e-3, np.zeros((2, 256), complex)
    field[0] = 1e-4 * np.exp(2j * np.pi * 50 * np.arange(256) / 256)  # 200 GHz away: no four-wave mixing
    field[pump_polarization] += math.sqrt(pump_w)
    out, linear = (
        np.fft.fft(propagate(field, 1024e9, [fibre], 4000, polarizations=2))[0, 50]
        for fibre in (span, replace(span, gamma_per_w_km=0))
    )
    effective_km = (1 - 10**-1.6) / (0.02 * math.log(10))
    assert np.angle(out / linear) == pytest.approx(factor * 8 / 9 * 1.1 * pump_w * effective_km, rel=2e-3)


@given(st.integers(0, 1000))
def test_turning_the_polarisation_before_or_after_the_fibre_is_the_same(seed):
    turn, field = unitary_group.rvs(2, random_state=seed), noise_like(2, 256, watts=5e-3, seed=seed)
    before, after = (propagate(each, CLOCK, UNEQUAL, 9, polarizations=2) for each in (turn @ field, field))
    assert error_db(before, turn @ after) < -90


def test_third_order_dispersion_delays_a_pulse_by_the_closed_form():
    time_ps, width_ps = np.arange(2048) / 4 - 256, 2.0
    span = Span(100, beta2_ps2_per_km=0, gamma_per_w_km=0, beta3_ps3_per_km=0.1)
    power = abs(propagate(np.exp(-(time_ps**2) / (2 * width_ps**2)), 4e12, [span])) ** 2
    assert np.average(time_ps, weights=power) == pytest.approx(0.1 * 100 / (4 * width_ps**2), rel=1e-3)


def test_a_link_is_its_list_of_spans():
    field, link = noise_like(512), Link(spans=3, span_km=70, noise_figure_db=6, loss_db_per_km=0.21)
    spans = [Span(length_km=70, loss_db_per_km=0.21, noise_figure_db=6)] * 3
    first, second = (propagate(field, CLOCK, each, 4, np.random.default_rng(0)) for each in (link, spans))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("device", DEVICES)
def test_each_polarisation_gets_its_own_noise_from_each_amplifier(device):
    spans = [replace(span, gamma_per_w_km=0) for span in UNEQUAL]
    noise, again, other = (
        propagate(np.zeros((2, 2, 32768)), CLOCK, spans, 1, rng, polarizations=2, device=device)
        for rng in map(np.random.default_rng, (0, 0, 1))
    )
    np.testing.assert_array_equal(noise, again)
    photons = sum(10 ** (db / 10) - 1 for db in (13.2 + 5, 16.15 + 6, 10 + 4.5)) / 2
    rows = np.concatenate([noise, other]).reshape(8, -1) / math.sqrt(photons * 1.2816e-19 * CLOCK / 2)
    np.testing.assert_allclose(np.cov(np.concatenate([rows.real, rows.imag])), np.eye(16), atol=0.03)


@pytest.mark.parametrize("shape", [(2, 65536), (4, 2, 50_000)])
def test_threads_that_share_a_field_give_the_result_of_one(shape, monkeypatch):
    results = []
    for count in (1, 3):
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        rng = np.random.default_rng(1)
        results.append(propagate(noise_like(*shape), CLOCK, UNEQUAL, 3, rng, polarizations=2))
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("home", TORCH_DEVICES)
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("shape", [(2, 512), (3, 2, 16384)])
def test_a_tensor_comes_back_on_its_device_and_is_left_unchanged(home, device, shape):
    field = noise_like(*shape, watts=2e-4)
    tensor = torch.tensor(field.conj(), device=home).conj()
    out = propagate(tensor, 32e9, UNEQUAL, polarizations=2, device=device)
    propagate(2 * tensor, 32e9, UNEQUAL, 2, polarizations=2, device=device)  # must not overwrite `out`
    assert (out.device, out.dtype) == (tensor.device, torch.complex64)
    assert error_db(out.cpu().numpy(), propagate(field, 32e9, UNEQUAL, polarizations=2)) < -80
    np.testing.assert_array_equal(tensor.numpy(force=True), field)


@pytest.mark.parametrize("home", TORCH_DEVICES)
def test_gradients_flow_through_the_fibre(home):
    tensor = torch.tensor(noise_like(2, 64), device=home, requires_grad=True)
    propagate(tensor, CLOCK, UNEQUAL, 3, polarizations=2).abs().square().sum().backward()
    assert error_db(tensor.grad.numpy(force=True), 2 * tensor.numpy(force=True)) < -90  # energy is kept


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
def test_graphs_serve_threads_streams_large_batches_and_freed_plans(caplog):
    def error(seed, shape=(2, 4096)):
        field = noise_like(*shape, seed=seed)
        with torch.cuda.stream(torch.cuda.Stream() if seed % 2 else None):
            out = propagate(field, CLOCK, UNEQUAL, 5, polarizations=2, device="cuda")
        return error_db(out, propagate(field, CLOCK, UNEQUAL, 5, polarizations=2))

    with ThreadPoolExecutor(3) as pool:
        assert max(pool.map(error, range(12))) < -90
    assert error(0) < -90
    torch.backends.cuda.cufft_plan_cache.clear()
    assert max(error(2), error(4, (300, 2, 32768))) < -90
    assert "plain torch" not in caplog.text


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"field": np.ones(64)}, r"\[\.\.\., 2, samples\]"),
        ({"field": np.ones((3, 64))}, r"\[\.\.\., 2, samples\]"),
        ({"field": np.ones((4096, 2))}, "last axis"),
        ({"field": np.ones((4096, 2, 2))}, "columns"),
        ({"field": np.ones((4096, 1)), "polarizations": 1}, "columns"),
        ({"field": np.ones((3, 1000, 40)), "polarizations": 1}, "columns"),
        ({"field": torch.full((2, 64), torch.nan), "device": "cpu"}, "finite"),
        ({"field": np.full((2, 64), 1e300)}, "no larger"),
        ({"polarizations": 3}, "polarizations"),
        ({"link": [Span(), Link()]}, "list of Span"),
        ({"link": [Span()] * 1001}, "number of spans"),
        ({"link": [Span(), Span(wavelength_nm=1310)]}, "wavelength_nm"),
    ],
)
def test_bad_arguments_are_named(changes, named):
    arguments = {"field": np.ones((2, 64)), "sample_rate_hz": CLOCK, "link": UNEQUAL, "polarizations": 2}
    with pytest.raises(ValueError, match=named):
        propagate(**arguments | changes, steps_per_span=1)
