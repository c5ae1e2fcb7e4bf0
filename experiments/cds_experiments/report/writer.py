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
from cds_gym.task import Tradeoff

METHOD = (
    "All agents meet the same {split} episodes, which took no part in training. Brackets hold 95% intervals "
    "over seeds and episodes; one seed gives none. An agent clearly beats another if its paired lead is "
    "beyond chance, allowing for the number of pairs."
)


def write_report(results: Results) -> Path:
    """Write report.html, figures/ and tables/ into the experiment's folder, and return the page's path."""
    page = Page(results.folder, results.experiment.title, METHOD.format(split=results.experiment.split))
    comparisons = results.standings
    styles = figures.agent_styles(agent.title for agent in results.experiment.agents)
    for run, reason in results.failures.items():
        page.text(f"Left out because it failed: {run} ({reason}).", highlight=True)
    if len(comparisons) > 1:
        overview = tables.overview(comparisons)
        page.heading("Overview")
        page.table("overview", overview, "Means over seeds.", dict.fromkeys(overview, ".3f"))
    for one in comparisons:
        page.heading(one.title)
        if one.task.note:
            page.text(one.task.note)
        _ranking(page, one)
        if not one.variant:
            _learning(page, one, styles)
        if (tradeoff := one.task.tradeoff) and one.has(tradeoff.gain.key, tradeoff.risk.key):
            group = tables.tradeoff_group(one, comparisons, tradeoff)
            if group[0] is one:
                _tradeoff(page, group, tradeoff, styles)
        _details(page, one)
    write_csv(tables.all_pairs(comparisons), results.folder / "tables" / "paired-differences.csv")
    page.heading("Settings")
    caption = "Defaults included. None means that the agent chooses the value itself."
    page.table("settings", tables.settings_used(results.records), caption)
    page.table("versions", pd.DataFrame([versions()]), "The versions that wrote this report.")
    return page.write()


def _ranking(page: Page, comparison: Comparison) -> None:
    page.text(comparison.verdict(), highlight=True)
    caption = "Means over seeds and episodes. Steps are those really used."
    if comparison.metric == "oracle_share":
        bound = (
            "an oracle that knows all"
            if comparison.task.oracle_is_bound
            else "a reference that can be passed"
        )
        caption += f" The oracle share is summed return over the summed return of {bound}."
    for column in comparison.columns:
        caption += f" For {column.name}, {column.better} is better." if column.better else ""
    page.table(f"scores {comparison.title}", comparison.table(), caption, comparison.formats)
    if len(comparison.runs) > 1:
        leads = tables.leads(comparison)
        caption = f"Paired differences in {comparison.metric_name}, with intervals over episodes and seeds."
        page.table(
            f"leads {comparison.title}", leads, caption, dict.fromkeys(leads, FORMATS[comparison.metric_name])
        )


def _learning(page: Page, comparison: Comparison, styles: figures.Styles) -> None:
    if any(record.facts["train_steps"] for record in comparison.records):
        page.heading("Learning", 3)
        caption = (
            "Means, with intervals over seeds alone. A dashed line carries on the final score. "
            "Earlier points may use fewer episodes than the last; curves.csv says how many."
        )
        page.figure(f"learning {comparison.title}", figures.learning_curves(comparison, styles), caption)
        if comparison.metric == "oracle_share":
            reach = comparison.steps_to_reach()
            caption = "The steps at a curve's first point that reaches each share of the oracle, if one does."
            page.table(f"steps {comparison.title}", reach, caption, dict.fromkeys(reach, ",.0f"))
    page.heading("One episode", 3)
    task, example, notes = comparison.task, comparison.records[0].example, ["The first seed."]
    notes += ["Thin dark line: the oracle."] * any(name.startswith("oracle/") for name in example)
    notes += ["Band: an array's range."] * any(f"episode/{trace.key}/min" in example for trace in task.traces)
    for look, mark in (("Crosses", task.failure), ("Dotted lines", task.change)):
        notes += [f"{look}: {mark.name}s."] if mark else []
    page.figure(f"episode {comparison.title}", figures.example_episodes(comparison, styles), " ".join(notes))


def _tradeoff(page: Page, group: list[Comparison], tradeoff: Tradeoff, styles: figures.Styles) -> None:
    gain, risk, title = tradeoff.gain, tradeoff.risk, group[0].title
    page.heading(f"{risk.name[:1].upper()}{risk.name[1:]} against {gain.name}", 3)
    caption = "Means; faint dots are seeds."
    if len(group) > 1:
        caption += f" Lines join {'; '.join(one.title for one in group)}, which differ in {tradeoff.setting}."
    page.figure(f"{risk.name} {title}", figures.gain_against_risk(group, tradeoff, styles), caption)
    caption = (
        f"The best {gain.name} at {100 * tradeoff.limit:g}% {risk.name} or less, among each agent's "
        "entries with one step budget. Where it is empty no entry is that safe, and the row shows the safest."
    )
    formats = {gain.title: gain.format, risk.title: ".2%"}
    page.table(f"safe {title}", tables.best_safe_gains(group, tradeoff), caption, formats)


def _details(page: Page, comparison: Comparison) -> None:
    change, step = comparison.task.change, comparison.task.step
    if change and len(recoveries := tables.recoveries(comparison)):
        page.heading(f"Recovery from each {change.name}", 3)
        caption = (
            f"Mean {step}s until one earns {RECOVERED:.0%} of the oracle's reward, counted up to the next "
            f"{change.name} or the episode's end, and the share of {change.name}s where that came in time."
        )
        page.table(
            f"recovery {comparison.title}", recoveries, caption, {f"{step}s": ".1f", "recovered": ".0%"}
        )
    if not comparison.variant:
        page.heading("Other measures and cost", 3)
        caption = "Means of the environment's info over steps, and of the agents' own counts over episodes."
        page.table(f"means {comparison.title}", tables.other_means(comparison), caption)
        costs = tables.costs(comparison)
        caption = "Medians over seeds: the elapsed time of one decision, and of each part of a run."
        formats = dict.fromkeys(costs, ".2f") | {"decision (µs)": ",.0f"}
        page.table(f"cost {comparison.title}", costs, caption, formats)
