import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from cds_experiments.cli import app
from cds_experiments.reproduce.radio import budget as radio_budget
from cds_experiments.reproduce.radio.study import ConfirmedStudy, metrics, paper_player, play


def test_the_report_gives_the_prediction_error_and_the_rank(tmp_path, monkeypatch):
    grid = {"crossover": [0.9], "mutation": [0.1], "population": [2, 30], "generations": [20]}
    monkeypatch.setattr(radio_budget, "GRID", grid)
    out = tmp_path / "rapport é"
    result = CliRunner().invoke(app, ["reproduce", "radio", "--quick", "--budgets", "--out", str(out)])
    assert result.exit_code == 0, result.exception

    tables = {path.stem: pd.read_csv(path) for path in (out / "tables").glob("*.csv")}
    everything, first = tables["all-settings"], tables["repeated-studies"].iloc[0]
    assert (len(tables["trials"]), len(everything)) == (9, 81)
    chosen = everything[(everything[list(grid)] == first[list(grid)]).all(axis=1)].iloc[0]
    assert chosen["rank"] == 1 + (everything["mean"] > chosen["mean"]).sum()
    error = abs(tables["confirmation"]["confirmed"][0] / chosen["predicted"] - 1)
    for text in (result.output, (out / "report.html").read_text(encoding="utf-8")):
        assert f"an error of {error:.1%}" in text
        assert f"ranks {chosen['rank']:.0f} of 81" in text
    assert tables["cheapest-settings"]["population"].tolist() == [30, 30]
    figures = {"decision-trace", "kiviat-charts", "prediction-profiles", "ranking", "search-budget"}
    assert {path.stem for path in (out / "figures").iterdir()} == figures


def test_a_run_searches_when_the_interferer_is_new_and_recalls_when_it_leaves():
    run = play(paper_player(), (1, 1, 1, 1), 0)
    from_case = run.trace["from_case"][:, 0]
    assert from_case[[0, 10, 20]].tolist() == [0, 0, 1]
    fitness, _, _, searched, recalled, _ = metrics(run)
    assert (fitness, recalled) == pytest.approx((100 * run.rewards.mean(), 100 * from_case.mean()))
    assert searched + recalled == pytest.approx(100)


def test_study_confirmation_and_ranking_use_separate_replicates():
    merits = 50.0 + np.indices((3, 3, 3, 3)).sum(axis=0)[..., None] + np.zeros(20)
    merits[..., 5:10] *= 0.9
    merits[0, 0, 0, 1, 10:] = 61
    outcome = ConfirmedStudy.of(merits)
    assert (outcome.choice, outcome.rank) == ((2, 2, 2, 2), 2)
    assert (outcome.error, outcome.loss) == pytest.approx((-0.1, 3))
