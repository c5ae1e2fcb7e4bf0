"""The tables, figures and findings of the cognitive learning reproduction."""

import numpy as np
import pandas as pd

from cds_experiments.analysis import Interval, interval
from cds_experiments.report.html_page import Page
from cds_experiments.reproduce.learning.aslib import gap_table
from cds_experiments.reproduce.learning.figures import Curves, curves
from cds_experiments.reproduce.learning.studies import CHANGES, LEARNERS, METRICS, PORTFOLIOS, WRONG_SHARES
from cds_gym.selection.aslib.scenario import Scenario
from cds_gym.selection.modulation.recognition import Recognition
from cds_gym.selection.modulation.table import Table

Outcomes = dict[str, dict[str, np.ndarray]]  # by portfolio, then "study/agent/array"; seeds come first

OURS = LEARNERS[0]
_LABELS = {"right": "right selections, %", "best": "strictly best, %", "accuracy": "recognition accuracy, %"}


def fill(
    page: Page, table: Table, outcomes: Outcomes, gaps: list[tuple[Scenario, dict[str, np.ndarray]]]
) -> list[str]:
    """Put everything on the page, and return the findings."""
    gap_tables = [(scenario, gap_table(scenario, choices)) for scenario, choices in gaps]
    findings = [_finding(portfolio, arrays) for portfolio, arrays in outcomes.items()]
    for scenario, frame in gap_tables:
        shares = "; ".join(f"{agent} {closed:z.2f}" for agent, _, closed in frame.itertuples(index=False))
        findings.append(f"{scenario.name}, share of the gap from single to virtual best closed: {shares}.")
    for finding in findings:
        page.text(finding, highlight=True)

    page.heading("Self-learning")
    caption = "All five data sets and both priorities. In brackets, the frozen network's examples a data set."
    page.figure("self-learning", curves(_panels(outcomes, "self")), caption)
    _add_table(page, "self-learning", outcomes, {"first": ("self", 0), "last": ("self", -1)})

    page.heading("A change of task and of data set")
    caption = "Time first gives way to accuracy first at test 3, and data set 1 to 3, 4 or 5 at test 11."
    page.figure("change", curves(_panels(outcomes, "change"), CHANGES), caption)
    tests = {"test 3": CHANGES[0] - 1, "test 10": CHANGES[1] - 2, "test 11": CHANGES[1] - 1, "test 20": -1}
    _add_table(page, "change", outcomes, {label: ("change", test) for label, test in tests.items()})

    page.heading("Wrong labels")
    studies = [f"wrong {share:.0%}" for share in WRONG_SHARES]
    for study, share in zip(studies[1:], WRONG_SHARES[1:], strict=True):
        caption = f"{share:.0%} of the 100 starting labels are wrong. LinUCB learns from rewards, not labels."
        page.figure(study, curves(_panels(outcomes, study)), caption)
    _add_table(page, "wrong-labels", outcomes, {f"{study}, last": (study, -1) for study in studies})

    page.heading("The workload")
    page.table(
        "winners", winners(table), "Share of the test split's tasks on which each algorithm is best, %."
    )
    for scenario, frame in gap_tables:
        page.heading(f"ASlib: {scenario.name}")
        caption = (
            f"{scenario.measure} on held-out folds. Single best {scenario.single_best:.6g}, virtual best "
            f"{scenario.virtual_best:.6g}. Intervals are over seeds and instances."
        )
        page.table(f"aslib-{scenario.name}", frame, caption, {"performance": ".5g", "gap closed": "z.2f"})
    return findings


def winners(table: Table) -> pd.DataFrame:
    """How often each algorithm, with any of its settings, earns the best reward. Ties count for all."""
    workload, rng = Recognition(table, "test"), np.random.default_rng(0)
    rows = np.repeat(workload.rows, 400)
    time_first = np.arange(len(rows)) % 2 == 1
    best = workload.tasks(rows, time_first, workload.draw_deadlines(rng, len(rows))).best
    won = pd.DataFrame(best.T).groupby(list(workload.algorithms), sort=False).any()
    groups = {"all tasks": slice(None), "accuracy first": ~time_first, "time first": time_first}
    shares = {label: 100 * won.loc[:, tasks].mean(axis=1) for label, tasks in groups.items()}
    return pd.DataFrame(shares).round(1).reset_index(names="algorithm")


def _curves(arrays: dict[str, np.ndarray], study: str, metric: str = "right") -> Curves:
    keys = [key.split("/") for key in arrays]
    agents = [agent for title, agent, kind in keys if (title, kind) == (study, "scores")]
    return {agent: arrays[f"{study}/{agent}/scores"][..., METRICS.index(metric)] for agent in agents}


def _panels(outcomes: Outcomes, study: str) -> dict[str, dict[str, Curves]]:
    return {
        label: {
            PORTFOLIOS[portfolio]: _curves(arrays, study, metric) for portfolio, arrays in outcomes.items()
        }
        for metric, label in _LABELS.items()
    }


def _add_table(page: Page, name: str, outcomes: Outcomes, columns: dict[str, tuple[str, int]]) -> None:
    """Right selections at each of `columns`; at the last one also the strict figure, reward and lead."""
    last, (final_study, final_test) = list(columns.items())[-1]
    for portfolio, arrays in outcomes.items():
        rows = []
        for agent, final in _curves(arrays, final_study).items():
            row: dict[str, str | Interval] = {"agent": agent}
            for label, (study, test) in columns.items():
                row[label] = interval(100 * _curves(arrays, study)[agent][:, test])
            for label, metric in (("strict", "best"), ("reward × 100", "reward")):
                row[label] = interval(100 * _curves(arrays, final_study, metric)[agent][:, final_test])
            lead = (_curves(arrays, final_study)[OURS] - final)[:, final_test]
            rows.append(row | {"behind by": Interval(np.nan) if agent == OURS else interval(100 * lead)})
        frame = pd.DataFrame(rows)
        caption = (
            f"{PORTFOLIOS[portfolio]}: right selections, %. The last three columns are for “{last}”; "
            f"“behind by” is the paired difference from {OURS}, in points."
        )
        page.table(f"{name}-{portfolio}", frame, caption, dict.fromkeys(frame.columns[1:], "z.1f"))


def _finding(portfolio: str, arrays: dict[str, np.ndarray]) -> str:
    right, strict = (_curves(arrays, "change", metric) for metric in ("right", "best"))
    recoveries = [
        f"{interval(100 * right[OURS][:, test]):.1f}% after the change of {what} (strictly best: "
        f"{100 * strict[OURS][:, test].mean():.1f}%; "
        + ", ".join(f"{agent} {100 * right[agent][:, test].mean():.1f}%" for agent in right if agent != OURS)
        + ")"
        for what, test in (("task", CHANGES[1] - 2), ("data set", -1))
    ]
    clean, worst = (f"wrong {share:.0%}" for share in (WRONG_SHARES[0], WRONG_SHARES[-1]))
    loss = interval(100 * (_curves(arrays, worst)[OURS] - _curves(arrays, clean)[OURS])[:, -1])
    left = 100 * arrays[f"{worst}/{OURS}/wrong"][:, -1].mean()
    return (
        f"{PORTFOLIOS[portfolio]}: {OURS} returns to {' and to '.join(recoveries)}. "
        f"From {WRONG_SHARES[-1]:.0%} wrong labels it ends {loss:+z.1f} points from a clean start, "
        f"with {left:.1f}% of those labels wrong."
    )
