"""The search behind the defaults of `ga` and `cbr-ga`: the same settings and episodes for both."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from cds_agents.radio.cbr_ga import CaseBasedAgent
from cds_agents.radio.ga import GeneticAgent
from cds_experiments.report.html_page import Page
from cds_experiments.report.style import new_figure
from cds_experiments.report.taguchi import settings_at
from cds_experiments.runner.environments import EnvSource
from cds_experiments.runner.folder import piece
from cds_experiments.runner.scoring import Scorer, summarise
from cds_experiments.taguchi import full_factorial
from cds_gym._support.progress import track

ENGINES = {"ga": GeneticAgent, "cbr-ga": CaseBasedAgent}
GRID: dict[str, list[Any]] = {
    "crossover": [0.6, 0.95],
    "mutation": [0.05, 0.1, 0.2],
    "population": [2, 4, 8, 16],
    "generations": [4, 8, 16, 32, 64],
}
TARGET = 0.98  # of the oracle
SHARE, COST = "oracle share", "evaluations a decision"


def measure_budgets(folder: Path, episodes: int) -> pd.DataFrame:
    """Each engine at each setting of GRID, on validation episodes that start from an empty case base."""
    scorer = Scorer(EnvSource("CognitiveRadio-v0"), episodes, "validation")

    def measure(engine: str, settings: dict[str, Any]) -> dict[str, float]:
        means = summarise(scorer.score(ENGINES[engine](scorer.player.solo.env, **settings)))
        return {"share": means["oracle_share"], "cost": means["fitness_evaluations"] / means["length"]}

    rows = []
    designs = full_factorial([len(levels) for levels in GRID.values()])
    for number, levels in enumerate(track(designs, "search budgets")):
        settings = settings_at(GRID, levels)
        for engine in ENGINES:
            found = piece(folder, f"budget-{engine}-{number}", partial(measure, engine, settings))
            rows.append(
                {"agent": engine, **settings, SHARE: float(found["share"]), COST: float(found["cost"])}
            )
    return pd.DataFrame(rows)


def add_budgets(page: Page, budgets: pd.DataFrame, episodes: int) -> pd.DataFrame:
    """Add the search to a report, and return each engine's cheapest setting that reaches TARGET."""
    cheapest = budgets[budgets[SHARE] >= TARGET].sort_values(COST).drop_duplicates("agent")
    figure, axes = new_figure(size=(7.0, 4.0))
    for engine, rows in budgets.sort_values(COST).groupby("agent", sort=False):
        (front,) = axes.step(rows[COST], rows[SHARE].cummax(), where="post", label=engine)
        axes.plot(rows[COST], rows[SHARE], ".", color=front.get_color(), alpha=0.4)
    axes.axhline(TARGET, color="#777777", linestyle=":")
    axes.set(xscale="log", xlabel="fitness evaluations a decision", ylabel=SHARE, ylim=(0.9, 1))
    axes.legend(loc="lower right")
    page.heading("Search budget")
    caption = (
        f"Each engine at the same {len(budgets) // len(ENGINES)} settings, on {episodes} validation episodes "
        "of the default scenario, each from an empty case base. Lines give the best share within a budget."
    )
    page.figure("search budget", figure, caption)
    caption = f"The cheapest setting of each engine that reaches {TARGET:.0%} of the oracle."
    page.table("cheapest settings", cheapest, caption, {SHARE: ".3f", COST: ".1f"})
    return cheapest
