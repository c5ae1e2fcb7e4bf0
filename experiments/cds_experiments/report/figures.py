"""The report's figures. `styles` gives each agent the same look in all of them."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cds_experiments.report.comparison import Comparison
from cds_experiments.report.style import COLOURS, new_figure, plain
from cds_experiments.report.tables import OUTAGE_LIMIT

Styles = dict[str, dict[str, Any]]
ORACLE: dict[str, Any] = {"color": "#323f4b", "linewidth": 0.9, "label": "oracle"}
MOST_EXAMPLES = 12


def agent_styles(agents: Iterable[str]) -> Styles:
    """A colour, a marker and a label for each agent."""
    looks = zip(dict.fromkeys(agents), itertools.cycle(COLOURS), itertools.cycle("osD^vP"), strict=False)
    return {
        agent: {"color": colour, "marker": marker, "label": plain(agent)} for agent, colour, marker in looks
    }


def learning_curves(standings: Comparison, styles: Styles) -> Figure:
    """The metric against training steps. An agent keeps its last score as a dashed line."""
    figure, axes = new_figure(size=(9, 4.4))
    curves = {agent: standings.curve(agent) for agent in standings.runs}
    trained = [steps for curve in curves.values() for steps in curve if steps] or [1, 10]
    first, last = min(trained) / 1.2, max(trained) * 1.2
    handles = []
    for agent, curve in curves.items():
        steps = np.maximum(list(curve), first)
        middle, low, high = np.array([(at.estimate, at.low, at.high) for at in curve.values()]).T
        colour = styles[agent]["color"]
        axes.fill_between(steps, low, high, color=colour, alpha=0.18, linewidth=0)
        handles += axes.plot(steps, middle, markersize=4, clip_on=False, **styles[agent])
        axes.plot([steps[-1], last], [middle[-1]] * 2, color=colour, linestyle="--", linewidth=1.2)
    axes.set(xscale="log", xlim=(first, last), xlabel="training steps", ylabel=standings.metric_name)
    _legend(figure, handles)
    return figure


def control_episodes(standings: Comparison, styles: Styles) -> Figure:
    """Each agent's rate and focus level beside the oracle's, on the first test episode."""
    agents = list(standings.runs)[:MOST_EXAMPLES]
    size = (10, 0.7 + 1.35 * len(agents))
    figure, rows = new_figure(
        len(agents), 2, size, sharex=True, sharey="col", squeeze=False, width_ratios=(2, 1)
    )
    for agent, row in zip(agents, rows, strict=True):
        example = standings.runs[agent][0].example
        cycles = np.arange(len(example["episode/reward"]))
        for axes, name in zip(row, ("rate", "focus"), strict=True):
            for cycle in cycles[example["episode/rerouted"] > 0]:
                axes.axvline(cycle, color="#9aa5b1", linestyle=":")
            if f"oracle/{name}" in example:
                axes.step(cycles, example[f"oracle/{name}"], where="mid", **ORACLE)
            axes.step(cycles, example[f"episode/{name}"], where="mid", color=styles[agent]["color"])
            axes.set_ylabel(name)
        lost = example["episode/outage"] > 0
        row[0].plot(cycles[lost], example["episode/rate"][lost], "x", color="#c1121f", markersize=4)
        row[0].set_title(plain(agent), loc="left", fontsize=10, pad=3)
    rows[0, 1].yaxis.set_major_locator(MaxNLocator(4, integer=True))
    for axes in rows[-1]:
        axes.set_xlabel("cycle")
    return figure


def running_returns(standings: Comparison, styles: Styles) -> Figure:
    """The reward summed so far on the first test episode, for any environment."""
    figure, axes = new_figure(size=(9, 3.8))
    handles = []
    for agent, runs in standings.runs.items():
        handles += axes.plot(
            np.cumsum([0, *runs[0].example["episode/reward"]]), **styles[agent] | {"marker": ""}
        )
    if standings.metric == "oracle_share":
        bound = standings.records[0].episodes[standings.variant]["oracle_return"][0]
        handles.append(axes.axhline(bound, linestyle="--", **ORACLE))
    axes.set(xlabel="step", ylabel="reward so far")
    _legend(figure, handles)
    return figure


def outage_against_rate(group: list[Comparison], styles: Styles) -> Figure:
    """Each agent's outage and net rate. A line joins its results at different outage costs."""
    figure, axes = new_figure(size=(9, 4))
    handles = []
    for agent in dict.fromkeys(agent for one in group for agent in one.runs):
        seeds = [one.means[agent][["outage", "net_rate"]].to_numpy() for one in group if agent in one.runs]
        axes.plot(*np.vstack(seeds).T, ".", color=styles[agent]["color"], alpha=0.35)
        middles = sorted(rows.mean(axis=0).tolist() for rows in seeds)
        handles += axes.plot(*np.transpose(middles), markersize=7, clip_on=False, **styles[agent])
    axes.axvline(OUTAGE_LIMIT, color="#9aa5b1", linestyle=":")
    axes.set_xscale("symlog", linthresh=OUTAGE_LIMIT, linscale=0.5)
    axes.set(
        xlim=(0, 1), xticks=[0, 0.01, 0.03, 0.1, 0.3, 1], xlabel="outage: blocks lost", ylabel="net rate"
    )
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    _legend(figure, handles)
    return figure


def _legend(figure: Figure, handles: list[Any]) -> None:
    figure.legend(
        handles, [handle.get_label() for handle in handles], loc="outside right upper", frameon=False
    )
