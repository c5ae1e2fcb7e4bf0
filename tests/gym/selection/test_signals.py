import numpy as np
import pytest

from cds_gym.selection import MODULATIONS, generate
from cds_gym.selection.modulation import signals
from cds_gym.selection.modulation.features import FEATURE_SETS, cumulants, describe


@pytest.mark.parametrize("modulation", MODULATIONS)
@pytest.mark.parametrize("snr_db", [-16, 2, 18])
def test_the_snr_is_the_labelled_one(modulation, snr_db):
    clean = generate(modulation, 300, 100, seed=1)
    noise = generate(modulation, snr_db, 100, seed=1) - clean
    assert 10 * np.log10(np.mean(abs(clean) ** 2) / np.mean(abs(noise) ** 2)) == pytest.approx(
        snr_db, abs=0.15
    )


def test_the_pulse_has_no_intersymbol_interference_after_its_matched_filter():
    pulse = np.fft.ifft(signals.root_raised_cosine(np.fft.fftfreq(256)) ** 2)
    np.testing.assert_allclose(pulse[::8] * 8, np.eye(32)[0], atol=1e-9)


def test_each_path_is_rician_with_its_gain():
    power = abs(signals.fading_taps(50_000, np.random.default_rng(0))) ** 2
    np.testing.assert_allclose(power.mean(axis=0), [1, 0.64, 0.09], rtol=0.02)
    np.testing.assert_allclose(
        power.var(axis=0) / power.mean(axis=0) ** 2, 9 / 25, rtol=0.04
    )  # (2K+1)/(K+1)²


def test_single_sideband_has_one_sideband():
    spectrum = np.mean(abs(np.fft.fft(generate("AM-SSB", 60, 200) * np.hanning(128))) ** 2, axis=0)
    assert spectrum[2:6].sum() > 100 * spectrum[-5:-1].sum()


def test_the_carrier_is_off_by_up_to_500_hz():
    frames = generate("AM-DSB", 100, 500)
    offsets_hz = np.angle(np.sum(frames[:, 32:] * frames[:, :-32].conj(), axis=1)) / (2 * np.pi * 32) * 200e3
    assert offsets_hz.std() == pytest.approx(500 / 3**0.5, rel=0.1)


@pytest.mark.parametrize(
    ("modulation", "expected"),
    [
        *(("BPSK", (1, 2, -2)), ("QPSK", (0, 1, -1)), ("8PSK", (0, 0, -1))),
        *(("PAM4", (1, 1.36, -1.36)), ("QAM16", (0, 0.68, -0.68)), ("QAM64", (0, 0.619, -0.619))),
    ],
)
def test_transmitted_symbols_have_their_closed_form_cumulants(modulation, expected):
    """|C20|, |C40| and C42, over blocks joined into one long frame. Each joint spoils a symbol slightly."""
    joined = signals._MODULATORS[modulation](2000, np.random.default_rng(0)).reshape(1, -1)
    assert cumulants(signals.unit_power(joined))[0, :3] == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(("modulation", "index"), [("CPFSK", 0.5), ("GFSK", 0.32)])
def test_frequency_shift_keying_turns_by_its_index_in_a_symbol(modulation, index):
    sent = signals._MODULATORS[modulation](20, np.random.default_rng(0))
    assert np.angle(sent[:, 8:] / sent[:, :-8]).max() == pytest.approx(np.pi * index, rel=0.01)


def test_features_of_silence_are_finite():
    silence = np.zeros((4, 128), np.complex64)
    assert all(np.isfinite(extract(silence)).all() for extract in FEATURE_SETS.values())
    assert np.isfinite(describe(silence, np.arange(4) % 2)).all()


def test_noise_is_flat_and_its_classes_are_not_separated():
    flatness, separation = describe(generate("QPSK", -60, 1000), np.arange(1000) % 4)
    assert (flatness, separation) == pytest.approx((1, 0), abs=0.01)


@pytest.mark.parametrize(
    "arguments", [("OOK", 0, 1), ("BPSK", np.nan, 1), ("BPSK", 0, 0), ("BPSK", 0, 10**9), ("BPSK", 0, 1, -1)]
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(ValueError, match="must be"):
        generate(*arguments)
