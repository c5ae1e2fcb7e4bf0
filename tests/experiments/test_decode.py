"""`cds-gym decode`: its scores against closed forms, its outputs, and its intervals' level."""

import json
from pathlib import Path
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp

from cds_experiments.analysis.error_rates import error_rate
from cds_experiments.cli.decode import decode
from cds_experiments.decoding import receivers
from cds_experiments.decoding.symbols import Alphabet
from cds_gym.ngnle.recordings.capture import read_capture
from cds_gym.ngnle.recordings.recording import Recording
from cds_gym.perception import EqualizingPerceptor

MEASURED = Path(__file__).parents[3] / "shared" / "data" / "radio-over-fibre" / "10km_16QAM_28_3.mat"
LEVELS = np.array([-3.0, -1, 1, 3])


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(sent, received, names, **options):
    np.savez("lab.npz", a=sent, b=received)
    decode(["lab.npz:a"], ["lab.npz:b"], Path("out"), receivers=names, **options)
    return pd.read_csv("out/results.csv", index_col="receiver")


def test_scores_and_outputs_match_the_closed_forms_of_4_pam(capsys, monkeypatch):
    monkeypatch.setattr(receivers, "_PIECE", 3000)
    rng, deviation = np.random.default_rng(0), 0.5
    sent = rng.choice(LEVELS, 10_000)
    samples = np.repeat(sent, 2) + rng.normal(0, deviation * 2**0.5, 20_000)
    table = run(sent, 7 - 0.01 * samples[58:-10], "equalizing,sequence", train=3000)
    assert "Delay: -29 symbols" in (printed := capsys.readouterr().out) and "Warning" not in printed
    expected = 1.5 * NormalDist().cdf(-1 / deviation)
    for _, row in table.iterrows():
        assert row["symbol error rate"] == pytest.approx(expected, rel=0.2)
        assert row["bit error rate"] == pytest.approx(row["symbol error rate"] / 2, rel=0.02)

    summary = json.loads(Path("out/capture.json").read_text())
    assert (summary["first_scored_symbol"], summary["bits"]) == (3029, ["00", "01", "11", "10"])
    decisions, ratios = np.load("out/decisions.npy"), np.load("out/llr.npy")
    assert np.count_nonzero(decisions != sent[3029:-5]) == table["symbol errors"].iloc[0]
    logs = -((samples.reshape(-1, 2).mean(axis=1)[3029:-5, None] - LEVELS) ** 2) / (2 * deviation**2)
    exact = logsumexp(logs[:, [0, 3]], axis=1) - logsumexp(logs[:, [1, 2]], axis=1)
    assert np.median(abs(ratios[:, 1] - exact)[abs(exact) < 4]) < 0.5


def test_the_saved_model_decides_the_files_own_samples_and_a_repeating_pattern_is_told(capsys):
    rng = np.random.default_rng(1)
    pattern = rng.integers(4, size=300)
    labels = np.tile(pattern, 4)
    received = 1j ** (labels + 0.3) + 0.1 * rng.standard_normal(2400).view(complex)
    run(np.array(["<b>", "b", "c", "d"])[pattern], received, "equalizing")
    assert "repeat the training ones" in capsys.readouterr().out
    assert "repeat the training ones" in Path("out/report.html").read_text(encoding="utf-8")
    assert np.array_equal(EqualizingPerceptor.load("out/model.npz").predict(received), labels)


@pytest.mark.parametrize(
    ("order", "options", "cause"),
    [
        (-1, {"names": None}, "nothing aligns"),
        (1, {"names": None, "samples_per_symbol": 3}, "nothing aligns"),
        (1, {"names": "linear,best"}, "not 'best'"),
        *((1, {"names": None, "train": train}, "must leave 250") for train in (0.01, 1, 1900, -1, np.nan)),
    ],
)
def test_nothing_is_scored_or_written_when_it_cannot_be_right(order, options, cause):
    sent = np.random.default_rng(2).choice(LEVELS, 2000)
    with pytest.raises(ValueError, match=cause):
        run(sent, sent[::order] + 0.1 * np.sin(np.arange(2000)), **options)
    assert not Path("out").exists()


QAM = np.add.outer(LEVELS, 1j * LEVELS).ravel()
PSK = np.exp(2j * np.pi * np.arange(8) / 8)


@pytest.mark.parametrize(
    ("values", "points"),
    [(QAM, QAM), (PSK, PSK), (LEVELS, LEVELS), (np.arange(4), -LEVELS), (np.arange(4), LEVELS[[0, 1, 3, 2]])],
    ids=["16-QAM", "8-PSK", "levels", "levels from 0", "Gray indices"],
)
def test_nearest_points_differ_in_one_bit(values, points):
    rng = np.random.default_rng(3)
    sent = rng.integers(len(values), size=2000)
    np.savez("a.npz", sent=values[sent], received=points[sent] + rng.normal(0, 0.05, 2000))
    alphabet = Alphabet.of(read_capture(Recording("a.npz")))
    bits = alphabet.bits[abs(alphabet.values - values[:, None]).argmin(axis=1)]
    gaps = abs(points - points[:, None])
    first, second = np.nonzero(np.isclose(gaps, gaps[gaps > 0].min()))
    assert (
        len(np.unique(bits, axis=0)) == len(values) and ((bits[first] != bits[second]).sum(axis=1) == 1).all()
    )


@pytest.mark.parametrize(("bursts", "mean_length"), [(5, 1), (200, 1), (8, 6), (30, 20), (200, 6)])
def test_intervals_hold_their_level_when_errors_come_in_bursts(bursts, mean_length):
    rng, symbols, hits, widths = np.random.default_rng(4), 40_000, [], []
    true = -np.expm1(-bursts * mean_length / symbols)
    for _ in range(200):
        errors = np.zeros(symbols, bool)
        for start in rng.integers(symbols, size=rng.poisson(bursts)):
            errors[start : start + rng.geometric(1 / mean_length)] = True
        rate = error_rate(errors)
        hits.append(rate.low <= true <= rate.high)
        widths.append((rate.high - rate.low) / true)
    assert np.mean(hits) > 0.92
    assert np.median(widths) < 1.5 * 2 * 1.96 * np.sqrt((2 - 1 / mean_length) / bursts)


@pytest.mark.skipif(not MEASURED.exists(), reason="the measured capture is not part of the project")
def test_a_measured_capture_is_read_as_it_is():
    capture = read_capture(Recording(MEASURED))
    assert (len(capture.labels), len(capture.sent), capture.alignment) == (16, 99_990, (1, 0, False))
