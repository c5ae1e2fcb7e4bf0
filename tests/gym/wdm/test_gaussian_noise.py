import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cds_gym.fiber import Link, Span
from cds_gym.wdm import gsnr_db

SPANS = [Span(70 + 5 * number) for number in range(6)]


def from_the_equations(spans, thz, gbd, dbm):
    """Eq. 120 and 123 in SI units, a pair at a time."""
    hz, baud, watts, noise = thz * 1e12, gbd * 1e9, 10 ** (dbm / 10 - 3), np.zeros(len(thz))
    for span in spans:
        alpha, gamma = span.loss_db_per_km / 4342.945, span.gamma_per_w_km / 1e3
        gain = 10 ** (span.length_km * span.loss_db_per_km / 10)
        noise += (gain * 10 ** (span.noise_figure_db / 10) - 1) * 6.62607e-34 * hz * baud
        for i, j in np.ndindex(len(thz), len(thz)):
            beta2 = abs(span.at((thz[i] + thz[j]) / 2).beta2_ps2_per_km) * 1e-27
            ends = hz[j] - hz[i] + np.array([-0.5, 0.5]) * baud[j]
            low, high = np.arcsinh(np.pi**2 / alpha * beta2 * baud[i] * ends)
            psi = (high - low) / (4 * np.pi * beta2 / alpha) * ((1 - 1 / gain) / alpha) ** 2
            noise[i] += 16 / 27 * (2 - (i == j)) * gamma**2 * psi * watts[i] * (watts[j] / baud[j]) ** 2
    return 10 * np.log10(watts / noise)


@given(st.integers(0, 10_000))
def test_matches_the_equations_on_any_link(seed):
    rng = np.random.default_rng(seed)
    spans = [Span(*rng.uniform((20, 0.15, -28, 0.5, 4, 0), (130, 0.3, -5, 2, 8, 0.15))) for _ in range(3)]
    count = rng.integers(1, 7)
    thz = 191 + rng.choice(30, count, replace=False) * 0.15
    gbd, dbm = rng.uniform(10, 140, count), rng.uniform(-5, 10, count)
    np.testing.assert_allclose(
        gsnr_db(spans, thz, gbd, dbm), from_the_equations(spans, thz, gbd, dbm), atol=1e-3
    )


def test_matches_gnpy():
    """From `bench.peers.gnpy` with GNPy 3.0.1, whose γ and β2 also change a little with frequency."""
    theirs = [21.133, 21.317, 21.369, 21.256, 20.974, 20.547, 20.029, 19.542, 19.562]
    np.testing.assert_allclose(
        gsnr_db(SPANS, 193.2 + 0.05 * np.arange(9), 32, np.linspace(-2, 4, 9)), theirs, atol=0.06
    )


def test_any_argument_may_be_batched():
    thz, gbd = 193 + np.array([[[0.1]], [[0.2]]]) * np.arange(4), np.array([[32], [32], [64]])
    dbm = np.random.default_rng(0).uniform(-3, 3, (2, 3, 4))
    batch = gsnr_db(SPANS, thz, gbd, dbm)
    for i, j in np.ndindex(2, 3):
        np.testing.assert_allclose(batch[i, j], gsnr_db(SPANS, thz[i, 0], gbd[j], dbm[i, j]), rtol=1e-12)


def test_noise_adds_over_spans_and_the_transceiver_counts_once():
    one, ten = (gsnr_db(Link(spans=spans), 193.4, 64, 0) for spans in (1, 10))
    assert one - ten == pytest.approx(10)
    assert ten - gsnr_db(Link(spans=10), 193.4, 64, 0, float(ten)) == pytest.approx(3.0103, abs=1e-4)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"frequencies_thz": [193.0, 193.03]}, "193.0000 THz overlaps"),
        ({"frequencies_thz": [[193.0, 193.1], [194.0, 194.0]]}, "194.0000 THz overlaps"),
        ({"frequencies_thz": [193e12, 194e12]}, "frequencies_thz"),
        ({"symbol_rates_gbd": 32e9}, "symbol_rates_gbd"),
        ({"powers_dbm": [0, np.nan]}, "powers_dbm"),
        ({"powers_dbm": [0, 0, 0]}, "broadcast"),
        ({"frequencies_thz": np.linspace(180, 200, 5000), "symbol_rates_gbd": 1}, "number of channels"),
        ({"spans": [Span(beta2_ps2_per_km=0)]}, "closed form"),
        ({"spans": [Span(loss_db_per_km=0)]}, "closed form"),
    ],
)
def test_bad_arguments_are_named(changes, named):
    arguments = {"spans": SPANS, "frequencies_thz": [193.0, 193.1], "symbol_rates_gbd": 32, "powers_dbm": 0}
    with pytest.raises(ValueError, match=named):
        gsnr_db(**arguments | changes)
