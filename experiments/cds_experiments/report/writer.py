"""An experiment's report."""

from pathlib import Path

import pandas as pd

from cds_experiments.report import figures, tables
from cds_experiments.report.comparison import FORMATS, Comparison
from cds_experiments.report.export import write_csv
from cds_experiments.report.html_page import Page
from cds_experiments.report.results import Results
from cds_experiments.runner.folder import versions
from cds_experiments.runner.scoring import RECOVERED

METHOD = (
    "All agents meet the same {split} episodes, which took no part in training. Brackets hold 95% intervals "
    "over seeds and episodes; one seed gives none. An agent clearly beats another if its paired lead is "
    "beyond chance, allowing for the number of pairs."
)


def write_report(results: Results) -> Path:
    """Write report.html, figures/ and tables/ into the experiment's folder, and return the page's path."""
    page = Page(results.folder, results.experiment.title, METHOD.format(split=results.experiment.split))
    standings = results.standings
    styles = figures.agent_styles(agent.title for agent in results.experiment.agents)
    for run, reason in results.failures.items():
        page.text(f"Left out because it failed: {run} ({reason}).", highlight=True)
    if len(standings) > 1:
        overview = tables.overview(standings)
        page.heading("Overview")
        page.table("overview", overview, "Means over seeds.", dict.fromkeys(overview, ".3f"))
    groups = tables.by_outage_cost(standings)
    for one in standings:
        page.heading(one.title)
        _ranking(page, one)
        if not one.variant:
            _learning(page, one, styles)
        for group in groups:
            if group[0] is one:
                _outages(page, group, styles)
        _details(page, one)
    write_csv(tables.all_pairs(standings), results.folder / "tables" / "paired-differences.csv")
    page.heading("Settings")
    caption = "Defaults included. None means that the agent chooses the value itself."
    page.table("settings", tables.settings_used(results.records), caption)
    page.table("versions", pd.DataFrame([versions()]), "The versions that wrote this report.")
    return page.write()


def _ranking(page: Page, standings: Comparison) -> None:
    page.text(standings.verdict(), highlight=True)
    caption = "Means over seeds and episodes. Steps are those really used."
    if standings.metric == "oracle_share":
        caption += " The oracle share is summed return over the summed return of an oracle that knows all."
    page.table(f"scores {standings.title}", standings.table(), caption, FORMATS)
    if len(standings.runs) > 1:
        leads = tables.leads(standings)
        caption = f"Paired differences in {standings.metric_name}, with intervals over episodes and seeds."
        page.table(
            f"leads {standings.title}", leads, caption, dict.fromkeys(leads, FORMATS[standings.metric_name])
        )


def _learning(page: Page, standings: Comparison, styles: figures.Styles) -> None:
    if any(record.facts["train_steps"] for record in standings.records):
        page.heading("Learning", 3)
        caption = (
            "Means, with intervals over seeds alone. A dashed line carries on the final score. "
            "Earlier points may use fewer episodes than the last; curves.csv says how many."
        )
        page.figure(f"learning {standings.title}", figures.learning_curves(standings, styles), caption)
        if standings.metric == "oracle_share":
            reach = standings.steps_to_reach()
            caption = "The steps at a curve's first point that reaches each share of the oracle, if one does."
            page.table(f"steps {standings.title}", reach, caption, dict.fromkeys(reach, ",.0f"))
    page.heading("One episode", 3)
    if standings.has("rate", "focus", "outage", "rerouted"):
        caption = "The first seed. Thin dark line: the oracle. Crosses: lost blocks. Dotted lines: reroutes."
        figure = figures.control_episodes(standings, styles)
    else:
        caption, figure = "The first seed of each agent.", figures.running_returns(standings, styles)
    page.figure(f"episode {standings.title}", figure, caption)


def _outages(page: Page, group: list[Comparison], styles: figures.Styles) -> None:
    page.heading("Outage against net rate", 3)
    caption = "Means; faint dots are seeds."
    if len(group) > 1:
        caption += f" Lines join the outage costs of {'; '.join(one.title for one in group)}."
    page.figure(f"outage {group[0].title}", figures.outage_against_rate(group, styles), caption)
    caption = (
        f"The best net rate at an outage of {tables.OUTAGE_LIMIT:.0%} or less, among each agent's entries "
        "with one step budget. Where the rate is empty no entry is that safe, and the row shows the safest."
    )
    page.table(f"safe {group[0].title}", tables.safest_rates(group), caption, FORMATS | {"outage": ".2%"})


def _details(page: Page, standings: Comparison) -> None:
    if standings.has("reroutes") and len(recoveries := tables.recoveries(standings)):
        page.heading("Recovery from a reroute", 3)
        caption = (
            f"Mean cycles from a reroute until one earns {RECOVERED:.0%} of the oracle's reward, counted "
            "up to the next reroute or the episode's end, and the share of reroutes where that came in time."
        )
        page.table(f"recovery {standings.title}", recoveries, caption, {"cycles": ".1f", "recovered": ".0%"})
    if not standings.variant:
        page.heading("Other measures and cost", 3)
        caption = "Means of the environment's info over steps, and of the agents' own counts over episodes."
        page.table(f"means {standings.title}", tables.other_means(standings), caption)
        costs = tables.costs(standings)
        caption = "Medians over seeds: the CPU time of one decision, and the wall-clock times of a run."
        formats = dict.fromkeys(costs, ".2f") | {"decision (µs)": ",.0f"}
        page.table(f"cost {standings.title}", costs, caption, formats)
