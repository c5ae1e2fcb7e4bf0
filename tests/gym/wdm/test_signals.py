import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cds_gym.fiber import Format, Link, Span
from cds_gym.wdm import (
    CoherentReceiver,
    WDMChannel,
    backpropagation_gains,
    comb,
    modulate,
    send,
    simulate,
    simulation,
)

SPANS = [
    Span(60, 0.22, -21, 1.3, 5, 0.14),
    Span(95, 0.17, -26.5, 0.8, 6, 0.1),
    Span(80, 0.2, -4, 1.5, 4.5, 0.1),
]
LINEAR = [replace(span, gamma_per_w_km=0) for span in SPANS]
MIXED = [
    WDMChannel(192.10, 45.7, -12, "gaussian", roll_off=1),
    WDMChannel(191.96, 32, -15, "qpsk", roll_off=0),
    WDMChannel(192.01, 64, -9, Format("64qam", entropy_bits=5), roll_off=0.05),
]


def test_on_a_linear_link_each_snr_is_the_amplifiers_budget():
    photons = sum(10 ** (db / 10) - 1 for db in (13.2 + 5, 16.15 + 6, 16 + 4.5))
    for channel, found in zip(MIXED, simulate(LINEAR, MIXED, symbols=40_000, steps_per_span=1), strict=True):
        noise_w = photons * 6.62607e-34 * channel.frequency_thz * 1e12 * channel.symbol_rate_gbd * 1e9
        assert found.snr_db == pytest.approx(channel.power_dbm - 30 - 10 * math.log10(noise_w), abs=0.05)


@given(
    st.lists(st.tuples(st.floats(10, 70), st.floats(0, 1) | st.just(0)), min_size=1, max_size=4),
    st.integers(0, 1),
)
def test_channels_that_touch_come_back_without_noise(settings, depth):
    channels, edge = [], 194.0
    for rate, roll_off in settings:
        width = rate * (1 + roll_off) / 1e3
        channels.append(WDMChannel(edge + width / 2, rate, 0, "256qam", roll_off))
        edge += width
    found = simulate(
        LINEAR, channels, CoherentReceiver(depth, 1), 256, steps_per_span=1, amplifier_noise=False
    )
    assert min(each.snr_db for each in found) > 45
    assert [(each.ber, round(each.gmi_bits, 3)) for each in found] == [(0, 8)] * len(channels)


def test_each_channel_has_its_power_in_its_own_band():
    signal = modulate(MIXED, np.random.default_rng(0), 1024)
    power = (abs(np.fft.fft(signal.field, norm="forward")) ** 2).sum(axis=0)
    thz = signal.carrier_thz - np.fft.fftfreq(len(power), 1e12 / signal.sample_rate_hz)
    for channel, sent in zip(MIXED, signal.sent, strict=True):
        low, high = channel.edges_thz
        inside = power[(thz > low - 1e-4) & (thz < high + 1e-4)].sum()
        assert 10 * math.log10(inside * 1e3) == pytest.approx(channel.power_dbm, abs=1e-3)
        gbd = sent.shape[1] / len(power) * signal.sample_rate_hz / 1e9
        assert gbd == pytest.approx(channel.symbol_rate_gbd, rel=1e-3)


def test_the_channel_nearer_to_zero_dispersion_suffers_more():
    fibre = [Span(beta2_ps2_per_km=-1.5, beta3_ps3_per_km=0.6)] * 3  # zero lies 400 GHz above the carrier
    low, high = simulate(fibre, comb(2, 600, format="gaussian"), symbols=1024, amplifier_noise=False)
    assert fibre[0].at(193.7).beta2_ps2_per_km == pytest.approx(-1.5 + 2 * math.pi * 0.2855 * 0.6, abs=0.01)
    assert low.snr_db > high.snr_db + 1


def test_the_transceivers_noise_adds_to_the_links():
    link, both = (
        simulate(LINEAR, MIXED[1:2], CoherentReceiver(transceiver_snr_db=db), 20_000)[0] for db in (None, 13)
    )
    assert 10 ** (-both.snr_db / 10) == pytest.approx(10 ** (-link.snr_db / 10) + 10**-1.3, rel=0.02)


def test_backpropagation_undoes_as_much_as_it_takes_in():
    signal = send(SPANS, comb(3, 40, symbol_rate_gbd=32, power_dbm=3), 1024, amplifier_noise=False)
    receivers = (
        CoherentReceiver(),
        CoherentReceiver(1),
        CoherentReceiver(8),
        CoherentReceiver(200, neighbours=1),
    )
    none, shallow, own, whole = (each.receive(signal, SPANS, only=[1])[0].snr_db for each in receivers)
    assert none + 0.3 < shallow < own < none + 5
    assert whole > none + 15


def test_the_shipped_shares_hold_on_other_data():
    signal = send(Link(spans=10), [WDMChannel(power_dbm=2.5)], 8192, seed=5, amplifier_noise=False)
    gains = backpropagation_gains()
    snr_db = np.array([CoherentReceiver(depth).receive(signal, Link(spans=10))[0].snr_db for depth in gains])
    wanted = [gain.cancelled_share for gain in gains.values()]
    np.testing.assert_allclose(1 - 10 ** ((snr_db[0] - snr_db) / 10), wanted, atol=0.03)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"channels": comb(2, 70)}, "overlap by 0.4 GHz"),
        ({"channels": [WDMChannel()] * 2}, "overlap"),
        ({"channels": []}, "number of channels"),
        ({"channels": WDMChannel()}, "list of"),
        ({"sample_rate_hz": 200e9}, "do not fit"),
        ({"symbols": 10**7}, "are allowed"),
        ({"symbols": 10}, "symbols"),
        ({"channels": comb(100), "link": Link(spans=1000)}, "are allowed"),
        ({"receiver": 4}, "CoherentReceiver"),
        ({"link": [80, 80]}, "Span"),
        ({"steps_per_span": 0}, "steps_per_span"),
    ],
)
def test_bad_arguments_are_named_before_any_work(changes, named, monkeypatch):
    monkeypatch.setattr(simulation, "propagate", lambda *_, **__: pytest.fail("work began"))
    with pytest.raises(ValueError, match=named):
        simulate(**{"link": SPANS, "channels": comb(3)} | changes)


@pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
def test_a_torch_device_gives_the_same_figures(device):
    problem = SPANS, comb(2, 40, symbol_rate_gbd=32, power_dbm=3), None, 256
    ours, theirs = (simulate(*problem, amplifier_noise=False, device=each) for each in (None, device))
    assert [each.snr_db for each in theirs] == pytest.approx([each.snr_db for each in ours], abs=0.01)
