"""`cds-gym reproduce radio`: a case-based genetic radio engine, tuned by Taguchi's method."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from cds_experiments.analysis import interval, paired_difference
from cds_experiments.report.html_page import Page
from cds_experiments.report.taguchi import add_study, levels_frame, settings_text
from cds_experiments.reproduce.radio import figures, study
from cds_experiments.reproduce.radio.budget import add_budgets, measure_budgets
from cds_experiments.reproduce.radio.study import (
    ALL_SETTINGS,
    FACTORS,
    L9,
    METRICS,
    REPLICATES,
    ConfirmedStudy,
)
from cds_experiments.runner.folder import claim, piece
from cds_experiments.runner.rollout import Player
from cds_experiments.taguchi import figure_of_merit
from cds_gym._support.progress import track
from cds_gym.radio.scenario import SCENARIOS

PAPER_ERRORS = (-0.015, -0.1452, -0.0458)  # its confirmation against its prediction: mean, S/N, desirability


def reproduce(out: str | Path, quick: bool = False, budgets: bool = False) -> tuple[Path, list[str]]:
    """Write the report under `out`, and return its path and its findings.

    With `budgets` it also repeats the search that set the defaults of `ga` and `cbr-ga`.
    """
    replicates = 20 if quick else 100
    with claim(out, "reproduce radio", {"replicates": replicates, "factors": FACTORS}) as folder:
        player = study.paper_player()
        measured = np.array(
            [
                piece(folder, f"setting-{number}", partial(_measure, player, levels, replicates))["metrics"]
                for number, levels in enumerate(track(ALL_SETTINGS, "all 81 settings"))
            ]
        ).reshape(*study.SHAPE, replicates, len(METRICS))
        merits = np.apply_along_axis(figure_of_merit, -1, measured)
        outcomes = [ConfirmedStudy.of(merits, first) for first in range(0, replicates, 2 * REPLICATES)]
        findings = _findings(outcomes)

        summary = (
            "A reproduction of “Cognitive radio engine parametric optimization utilizing Taguchi analysis”. "
            "A run is 30 decisions of cbr-ga on a BPSK link, from an empty case base. The levels, the link "
            "budget and the metrics' scales are this suite's: the text that it follows does not give them."
        )
        page = Page(folder, "Radio engine and Taguchi tuning", summary)
        for finding in findings:
            page.text(finding, highlight=True)
        _add_runs(page, player, outcomes[0], measured)
        add_study(page, outcomes[0].study, FACTORS, "figure of merit")
        _add_confirmation(page, outcomes)
        _add_all_settings(page, outcomes[0], measured)
        if budgets:
            episodes = 5 if quick else 60
            add_budgets(page, measure_budgets(folder, episodes), episodes)
        return page.write(), findings


def _measure(player: Player, levels: np.ndarray, replicates: int) -> dict[str, np.ndarray]:
    runs = (study.play(player, levels, number) for number in range(replicates))
    return {"metrics": np.array([*map(study.metrics, runs)])}


def _findings(outcomes: list[ConfirmedStudy]) -> list[str]:
    first = outcomes[0]
    gap = paired_difference(first.others[first.best], first.others[first.choice], len(ALL_SETTINGS) - 1)
    errors, ranks = [abs(outcome.error) for outcome in outcomes], [outcome.rank for outcome in outcomes]
    return [
        f"The L9 study chooses {settings_text(FACTORS, first.choice)}. It predicts a figure of merit of "
        f"{first.study.predict(first.choice)[0]:.1f} and five new runs give {first.confirmation.mean():.1f}: "
        f"an error of {abs(first.error):.1%} (the paper's: {abs(PAPER_ERRORS[0]):.1%}).",
        f"That choice ranks {first.rank} of 81 on {first.others.shape[-1]} further runs of every setting. "
        f"The best, {settings_text(FACTORS, first.best)}, leads it by {gap:.2f} points "
        "(the interval allows for picking the best).",
        f"Over {len(outcomes)} such studies on different seeds, the error has a median of "
        f"{np.median(errors):.1%} ({min(errors):.1%} to {max(errors):.1%}) and the rank a median of "
        f"{np.median(ranks):g} ({min(ranks)} to {max(ranks)}).",
    ]


def _add_runs(page: Page, player: Player, outcome: ConfirmedStudy, measured: np.ndarray) -> None:
    page.heading("One run")
    trace = figures.decision_trace(study.play(player, L9[0], 0), SCENARIOS["paper"].schedule or (0, 0))
    caption = (
        f"The first run of trial 1 ({settings_text(FACTORS, L9[0])}). Stars are decisions of the genetic "
        "search (GA), dots those of case-based reasoning (CBR). BER is drawn no lower than 1e-20."
    )
    page.figure("decision trace", trace, caption)
    runs = {"Trial 1": measured[tuple(L9[0])][0], "Confirmation": measured[outcome.choice][REPLICATES]}
    caption = (
        "That run, and the first confirmation run. Fitness and throughput are percentages of their peaks, "
        "and decisions of all 30. The mean BER is on a log scale from 1e-12 to 0.5. Fitness evaluations "
        "stand in for time to action; 100 is a search of the largest size in every cycle."
    )
    page.figure("kiviat charts", figures.kiviat_charts(runs), caption)


def _add_confirmation(page: Page, outcomes: list[ConfirmedStudy]) -> None:
    first = outcomes[0]
    predicted, confirmed = first.study.predict(first.choice), first.study.measure(first.confirmation)
    table = {
        "measure": ["mean figure of merit", "S/N, dB", "desirability"],
        "predicted": predicted,
        "confirmed": confirmed,
        "difference": np.divide(confirmed, predicted) - 1,
        "the paper's": PAPER_ERRORS,
    }
    page.heading("Confirmation")
    formats = {"predicted": ".2f", "confirmed": ".2f", "difference": "+.1%", "the paper's": "+.1%"}
    caption = "Five new runs of the predicted best. Desirability spans the range of the 81 predictions."
    page.table("confirmation", pd.DataFrame(table), caption, formats)
    studies = levels_frame(FACTORS, np.array([outcome.choice for outcome in outcomes])).assign(
        error=[outcome.error for outcome in outcomes],
        rank=[outcome.rank for outcome in outcomes],
        loss=[outcome.loss for outcome in outcomes],
    )
    caption = (
        "The choice of each study; the first is the one above. Loss is in points behind the best setting."
    )
    page.table("repeated studies", studies, caption, {"error": "+.1%", "loss": ".2f"})


def _add_all_settings(page: Page, outcome: ConfirmedStudy, measured: np.ndarray) -> None:
    page.heading("All 81 settings")
    caption = (
        f"Means of {outcome.others.shape[-1]} runs that took no part in the study or its confirmation. Four "
        "factors fill the L9, so it cannot see their interactions."
    )
    page.figure("ranking", figures.ranking(outcome), caption)
    table = levels_frame(FACTORS, ALL_SETTINGS).assign(
        mean=[interval(outcome.others[tuple(levels)]) for levels in ALL_SETTINGS],
        predicted=[outcome.study.predict(levels)[0] for levels in ALL_SETTINGS],
    )
    table[list(METRICS)] = measured[..., 2 * REPLICATES :, :].mean(axis=-2).reshape(-1, len(METRICS))
    table = table.iloc[np.argsort(-outcome.means.ravel(), kind="stable")]
    table.insert(0, "rank", np.arange(len(table)) + 1)
    formats = dict.fromkeys(["mean", "predicted", *METRICS], ".1f")
    page.table(
        "all settings", table, "The figure of merit, and the mean of each metric on its scale.", formats
    )
