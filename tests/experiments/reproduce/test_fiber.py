"""The reproduction's claims, and its logic with the symbol level standing in for propagation."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from cds_experiments.reproduce.fiber import remedies as fiber_remedies
from cds_experiments.reproduce.fiber import study as fiber_study
from cds_experiments.reproduce.fiber.claims import conventional_limit
from cds_experiments.reproduce.fiber.cycles import RULES, run_cycles
from cds_experiments.reproduce.fiber.remedies import multiplications_per_bit, q_gain
from cds_experiments.reproduce.fiber.report import reproduce
from cds_experiments.reproduce.fiber.study import GROUPS, Measurements, Sizes, error_interval
from cds_gym.fiber import dispersion_memory, transmit_symbol_level
from cds_gym.perception import ModelLibrary

SIZES = Sizes(model=520, score=400, side_study=80, sweep=16, sweep_db=(0, 1), most_cycles=8)


@pytest.fixture
def sent(monkeypatch):
    """The rate, frames and seed of each transmission."""
    calls = []

    def transmit(link, rate, power_dbm, frames, seed, backpropagation_steps=None):
        calls.append((rate, frames, seed))
        # The same luck at every rate, or so few frames would hide the spread's growth (Eq. 17).
        rng, memory = np.random.default_rng(seed % len(fiber_study.Use)), dispersion_memory(link, rate)
        return transmit_symbol_level(0.0145, memory, frames, rng, link.guard_samples)

    for module in (fiber_study, fiber_remedies):
        monkeypatch.setattr(module, "transmit", transmit)
    monkeypatch.setattr(fiber_remedies, "link_steps", lambda *_: 30)
    return calls


def number(cell):
    return float(cell.split()[0].rstrip("%"))


def test_the_published_claims_hold_under_real_propagation(tmp_path):
    """The figures of docs/reproduce-fiber.md, within the sampling error of a small run."""
    study = Measurements(tmp_path, replace(SIZES, model=640, score=1280), print)
    at_208, conventional = (study.score(None, rate)["errors"] for rate in (208, 280))
    sequence = study.score(study.model("sequence", 280, 1), 280)["errors"]
    assert at_208.mean() == pytest.approx(7.7e-3, rel=0.08)
    assert conventional.mean() == pytest.approx(2.6e-2, rel=0.05)
    assert error_interval(sequence).high < 4.7e-3 / 2
    assert q_gain(sequence, conventional).estimate == pytest.approx(3.7, abs=0.2)


@pytest.mark.parametrize("limit", [196, 208, 232])
def test_the_conventional_limit_is_the_last_rate_under_the_threshold(limit):
    study = SimpleNamespace(score=lambda _, rate: {"errors": np.array([1.03e-2 * rate / (limit + 1)])})
    assert conventional_limit(study) == limit


def test_the_q_gains_interval_holds_its_level():
    rng = np.random.default_rng(0)
    truth, gains = 20 * np.log10(norm.isf(2e-3) / norm.isf(2e-2)), []
    for luck in rng.gamma(20, 1 / 20, (400, GROUPS)):
        gains.append(q_gain(rng.poisson(20 * luck) / 1e4, rng.poisson(200 * luck) / 1e4))
    assert 0.92 <= np.mean([gain.low < truth < gain.high for gain in gains]) <= 0.98


def test_the_report_comes_from_shared_held_out_frames(sent, tmp_path):
    report, claims = reproduce(tmp_path / "mon résultat", SIZES)
    folder, claims = report.parent, claims.set_index("claim")
    assert {path.stem for path in (folder / "figures").iterdir()} == {f"figure-{n}" for n in range(9, 15)}
    assert "We assume 126 data subcarriers" in report.read_text("utf-8")
    assert pd.read_csv(folder / "tables" / "reach.csv")["under 4.7e-3"].tolist() == [False] + [True] * 4

    limit = float(claims["grid"]["highest conventional rate, Gb/s"])
    for kind in ("grid", "sequence"):
        ours, cycles = claims[kind], pd.read_csv(folder / "tables" / f"cycles-{kind}.csv")
        rate, focus = cycles[cycles["decoded"]].iloc[-1][["Gb/s", "focus"]]
        assert ours["where Algorithm 1 ends"].startswith(f"{rate} Gb/s, focus {focus},")
        assert ours["line rate over the conventional"] == f"{rate / limit - 1:+.0%}"
        codes = 1.143 / (1.0625 if focus else 1.143)
        assert number(ours["net rate over the conventional"]) == pytest.approx(
            100 * (rate / limit * codes - 1), abs=0.6
        )
        assert ours["blocks over the FEC threshold"] == f"{(~cycles['decoded']).sum()} of {len(cycles)}"
        before, after = (
            norm.isf(number(ours[name]))
            for name in ("conventional BER at 280 Gb/s", "BER at 280 Gb/s, focus 1")
        )
        assert number(ours["Q gain at 280 Gb/s, focus 1, dB"]) == pytest.approx(
            20 * np.log10(after / before), abs=0.03
        )
    assert (208.0, 0) in ModelLibrary.load(folder / "grid-models.npz").keys()  # noqa: SIM118

    modelling = [(rate, seed) for rate, frames, seed in sent if frames == SIZES.model]
    assert modelling.count(modelling[0]) == 1  # both perceptors start at 208 Gb/s
    assert not {seed for _, seed in modelling} & {seed for _, frames, seed in sent if frames == SIZES.score}
    with pytest.raises(ValueError, match=r"sizes\.score"):
        reproduce(folder, replace(SIZES, score=800))


def test_a_cycle_gets_a_fresh_model_only_from_a_block_that_decoded(sent, tmp_path):
    run = run_cycles(Measurements(tmp_path, SIZES, print), "grid")
    assert any(cycle.fresh is None for cycle in run.cycles)
    labelled = set()
    for cycle in run.cycles:
        passed = cycle.previous_errors.mean() < RULES.threshold(cycle.focus)
        assert (cycle.fresh is not None) == (passed or cycle.rate in labelled)
        assert not cycle.decoded or cycle.errors.mean() < RULES.threshold(cycle.focus)
        labelled |= {cycle.rate} if passed else set()


def test_an_interrupted_run_resumes_to_the_same_cycles(sent, tmp_path):
    def summary(run):
        return [(cycle.rate, cycle.focus, cycle.errors.mean(), cycle.reward) for cycle in run.cycles]

    def interrupt(name):
        if name.startswith("model sequence1"):
            raise KeyboardInterrupt

    whole = run_cycles(Measurements(tmp_path / "whole", SIZES, print), "sequence")
    with pytest.raises(KeyboardInterrupt):
        run_cycles(Measurements(tmp_path, SIZES, interrupt), "sequence")
    sent.clear()
    np.testing.assert_equal(
        summary(run_cycles(Measurements(tmp_path, SIZES, print), "sequence")), summary(whole)
    )
    assert 208 not in {rate for rate, _, _ in sent}
    assert whole.end.rate > 280


def test_q_gain_and_cost_match_figures_worked_by_hand():
    assert q_gain(np.full(GROUPS, 4.4e-3), np.linspace(0.11, 0.13, GROUPS)).estimate == pytest.approx(
        6.98, abs=0.03
    )
    assert np.isnan(q_gain(np.zeros(GROUPS), np.full(GROUPS, 0.1)).estimate)
    assert multiplications_per_bit() == pytest.approx(4 * (256 * 16 + 128 * 8 + 126) / 504)
    assert multiplications_per_bit(steps=10) - multiplications_per_bit() == pytest.approx(
        200 * 71 * 256 / 504
    )
