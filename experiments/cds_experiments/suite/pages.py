"""The suite's report, as HTML and as the Markdown of a leaderboard."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from cds_experiments.report.export import numeric_columns, text_rows
from cds_experiments.report.html_page import Page
from cds_experiments.suite.standings import FORMATS, Standings
from cds_experiments.suite.tasks import TASKS

METHOD = (
    "Scores are shares of the oracle's return: means over seeds, on test episodes that all agents share. "
    "Brackets hold 95% intervals over seeds and episodes; one seed gives none. An agent with no count of "
    "seeds does not depend on its seed. Steps are those really used. The causal reference plans on the true "
    "table, and knows the hidden channel up to the last cycle: it marks the room left, but is no bound. "
    "On the network task the oracle is a planner that knows the hidden path, and is no bound either."
)
_FIGURE = "Means with their 95% intervals. A triangle marks a score below the axis."
_PLACES = "The lead is paired, and its interval allows for the number of baselines."


def write_report(standings: Standings, folder: Path, failures: Mapping[str, str]) -> Path:
    """Write report.html, figures/ and tables/, and return the page's path."""
    page = Page(folder, "The suite", METHOD)
    for run, reason in failures.items():
        page.text(f"Left out because it failed: {run} ({reason}).", highlight=True)
    page.heading("Overview")
    page.figure("overview", standings.figure(), f"{_FIGURE} The agents that were run are in bold.")
    page.table("places", standings.places(), _PLACES, FORMATS)
    page.table("overview", standings.overview(), "Oracle shares.", FORMATS)
    for task in standings.rankings:
        page.heading(_title(task))
        page.text(standings.verdict(task), highlight=True)
        page.table(f"scores {task}", standings.table(task), "Differences are paired.", FORMATS)
    return page.write()


def leaderboard(standings: Standings, introduction: str, image: str) -> str:
    """The same tables in Markdown, under the figure that is kept at `image`."""
    parts = ["# Leaderboard", introduction, METHOD, f"![Each agent's score on each task]({image})", _FIGURE]
    parts.append(_markdown(standings.overview()))
    for task in standings.rankings:
        parts += [f"## {_title(task)}", standings.verdict(task), _markdown(standings.table(task))]
    return "\n\n".join(parts) + "\n"


def _title(task: str) -> str:
    return f"{task}: {TASKS[task].asks_for.lower()}"


def _markdown(frame: pd.DataFrame) -> str:
    rules = ["--:" if numeric else "---" for numeric in numeric_columns(frame)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (frame.columns, rules, *text_rows(frame, FORMATS)))
