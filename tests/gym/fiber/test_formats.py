import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from cds_gym.fiber import CONSTELLATION, Format, bit_error_rate, gmi, nearest_symbol, quality

QAM = ["qpsk", "8qam", "16qam", "32qam", "64qam", "128qam", "256qam"]


def in_noise(format, snr_db, count=400_000):
    """Each label as often as its probability, in noise of exactly this power: less chance than draws."""
    rng = np.random.default_rng(0)
    sent = np.repeat(np.arange(len(format.points)), np.rint(format.probabilities * count).astype(int))
    noise = rng.normal(size=(len(sent), 2)) @ [1, 1j]
    return sent, format.symbols(sent) + noise / noise.std() * 10 ** (-snr_db / 20)


def integrated_gmi(format, snr_db):
    """H(X) − Σ H(B | Y) by Gauss-Hermite quadrature."""
    prior, points = format.probabilities, format.points.astype(complex)
    variance = prior @ abs(points) ** 2 / 10 ** (snr_db / 10)
    nodes, weights = np.polynomial.hermite.hermgauss(12)
    noise, weights = (nodes[:, None] + 1j * nodes).ravel(), np.outer(weights, weights).ravel() / np.pi
    total, labels = stats.entropy(prior, base=2), np.arange(len(points))
    same_bits = (labels[:, None, None] ^ labels[:, None]) >> np.arange(format.bits) & 1 == 0
    for label, point in enumerate(points):
        joint = prior * np.exp(-(abs((point - points) / math.sqrt(variance) + noise[:, None]) ** 2))
        total += (
            prior[label]
            * weights
            @ np.log2(joint @ same_bits[label] / joint.sum(axis=1)[:, None]).sum(axis=1)
        )
    return total


@pytest.mark.parametrize(
    ("format", "snr_db"),
    [
        *((Format(name), 3 * bits - 2) for bits, name in enumerate(QAM, start=2)),
        (Format("16qam"), 0),
        (Format("64qam", entropy_bits=5), 13),
        (Format("256qam", entropy_bits=6.5), 18),
    ],
    ids=str,
)
def test_gmi_matches_numerical_integration(format, snr_db):
    sent, received = in_noise(format, snr_db, 150_000)
    assert gmi(sent, 37j * received, format) == pytest.approx(integrated_gmi(format, snr_db), abs=0.01)


def test_gaussian_symbols_reach_shannons_capacity():
    sent, noise = Format("gaussian").draw((2, 300_000), np.random.default_rng(0))
    found = quality(sent, 0.2 * (sent + 0.1 * noise), "Gaussian")
    assert (found.gmi_bits, found.snr_db) == pytest.approx((math.log2(101), 20), abs=0.01, rel=1e-3)
    assert math.isnan(found.ber)


def test_ber_matches_the_closed_form_and_the_ofdm_links_receiver():
    sent, received = in_noise(Format("qpsk"), 7)
    assert quality(sent, received, "QPSK").ber == pytest.approx(special.erfc(10**0.35 / 2**0.5) / 2, rel=0.03)
    sent, received = in_noise(Format(), 14.94)
    nearest = bit_error_rate(sent, nearest_symbol(received * math.sqrt(10)))
    assert quality(sent, received, "16-QAM").ber == pytest.approx(nearest, rel=0.02)
    assert nearest == pytest.approx(4.7e-3, rel=0.04)
    assert CONSTELLATION[[0, 1, 2, 3, 8]].tolist() == [-3 - 3j, -3 - 1j, -3 + 3j, -3 + 1j, 3 - 3j]


@pytest.mark.parametrize(("name", "energy"), list(zip(QAM, [2, 6, 10, 20, 42, 82, 170], strict=True)))
def test_points_have_the_textbook_energy_and_neighbours_differ_in_about_one_bit(name, energy):
    points = Format(name).points
    assert len(set(points.tolist())) == 2 ** Format(name).bits
    assert np.mean(abs(points) ** 2) == pytest.approx(energy)
    first, second = np.nonzero(abs(points[:, None] - points) == 2)
    assert np.bitwise_count(first ^ second).mean() <= (1.2 if name in ("32qam", "128qam") else 1)
    labels = np.arange(len(points))
    assert gmi(labels, points, name) == pytest.approx(Format(name).bits)


@given(st.sampled_from(QAM[1:]), st.floats(0, 1))
def test_shaping_gives_the_entropy_asked_for_and_unit_power(name, share):
    format = Format(name, 2 + share * (Format(name).bits - 2))
    assert stats.entropy(format.probabilities, base=2) == pytest.approx(format.entropy_bits, abs=1e-3)
    sent = format.draw(20_000, np.random.default_rng(0))
    assert np.mean(abs(format.symbols(sent)) ** 2) == pytest.approx(1, rel=0.03)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: Format("17qam"), "256qam"),
        (lambda: Format("64qam", 6.5), "entropy_bits"),
        (lambda: Format("qpsk", 2), "cannot be shaped"),
        (lambda: gmi([0, 16], [1, 2], "16qam"), "0 to 15"),
        (lambda: gmi([1j, 1], [1, 2], "16qam"), "labels"),
        (lambda: gmi([0, 1], [1, 2], "gaussian"), "symbols themselves"),
        (lambda: gmi([0, 1], [1, 2, 3]), "shape"),
        (lambda: gmi([0, 1], [1, np.nan]), "finite"),
        (lambda: gmi([0, 1], [0, 0]), "nothing of what was sent"),
    ],
)
def test_bad_arguments_are_named(call, named):
    with pytest.raises(ValueError, match=named):
        call()
