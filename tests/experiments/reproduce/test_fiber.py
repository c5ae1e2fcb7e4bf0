"""The reproduction's logic, with the symbol level standing in for propagation to keep it quick."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cds_experiments.reproduce.fiber import remedies as fiber_remedies
from cds_experiments.reproduce.fiber import study as fiber_study
from cds_experiments.reproduce.fiber.cycles import RULES, run_cycles
from cds_experiments.reproduce.fiber.remedies import multiplications_per_bit, q_gain
from cds_experiments.reproduce.fiber.report import reproduce
from cds_experiments.reproduce.fiber.study import GROUPS, Sizes, Study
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


def test_the_report_comes_from_shared_held_out_frames(sent, tmp_path):
    report, claims = reproduce(tmp_path / "mon résultat", SIZES)
    folder, claims = report.parent, claims.set_index("claim")
    assert {path.stem for path in (folder / "figures").iterdir()} == {f"figure-{n}" for n in range(9, 15)}
    assert "We assume 126 data subcarriers" in report.read_text("utf-8")
    assert float(claims["sequence"]["Q gain at 280 Gb/s, focus 1, dB"].split()[0]) == pytest.approx(
        3.7, abs=0.5
    )
    assert pd.read_csv(folder / "tables" / "reach.csv")["under 4.7e-3"].iloc[[0, -1]].tolist() == [
        False,
        True,
    ]
    assert (208.0, 0) in ModelLibrary.load(folder / "grid-models.npz").keys()  # noqa: SIM118

    modelling = [(rate, seed) for rate, frames, seed in sent if frames == SIZES.model]
    assert modelling.count(modelling[0]) == 1  # both perceptors start at 208 Gb/s
    assert not {seed for _, seed in modelling} & {seed for _, frames, seed in sent if frames == SIZES.score}
    with pytest.raises(ValueError, match=r"sizes\.score"):
        reproduce(folder, replace(SIZES, score=800))


def test_a_cycle_gets_a_fresh_model_only_from_a_block_that_decoded(sent, tmp_path):
    run = run_cycles(Study(tmp_path, SIZES, print), "grid")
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

    whole = run_cycles(Study(tmp_path / "whole", SIZES, print), "sequence")
    with pytest.raises(KeyboardInterrupt):
        run_cycles(Study(tmp_path, SIZES, interrupt), "sequence")
    sent.clear()
    np.testing.assert_equal(summary(run_cycles(Study(tmp_path, SIZES, print), "sequence")), summary(whole))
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
