"""Scores against the test's number, for the cognitive learning studies."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cds_experiments.analysis import interval
from cds_experiments.report.style import COLOURS, new_figure

_STYLES = {
    "cognitive-learning": (COLOURS[0], "-"),
    "meta-learning-online": (COLOURS[2], "-"),
    "linucb": (COLOURS[3], "-"),
    "meta-learning": (COLOURS[1], "-"),
    "meta-learning (10)": (COLOURS[1], ":"),
    "meta-learning (20)": (COLOURS[1], "--"),
    "meta-learning (100)": (COLOURS[1], "-"),
    "single-best": ("#444444", "--"),
    "random": ("#999999", ":"),
}

Curves = Mapping[str, np.ndarray]  # by agent: [seeds, tests]


def curves(rows: Mapping[str, Mapping[str, Curves]], changes: Sequence[int] = ()) -> Figure:
    """A grid of panels by row label and column title, with a line at each test where something changes."""
    columns = len(next(iter(rows.values())))
    size = (1 + 3.0 * columns, 1.0 + 2.2 * len(rows))
    figure, axes = new_figure(len(rows), columns, size, squeeze=False, sharex=True, sharey="row")
    for panels, (label, row) in zip(axes, rows.items(), strict=True):
        panels[0].set_ylabel(label)
        for panel, by_agent in zip(panels, row.values(), strict=True):
            for agent, values in by_agent.items():
                colour, line = _STYLES[agent]
                tests, bands = np.arange(values.shape[1]) + 1, [interval(100 * column) for column in values.T]
                order = 3 if agent == "cognitive-learning" else 2
                panel.plot(tests, 100 * values.mean(axis=0), line, color=colour, label=agent, zorder=order)
                lows, highs = zip(*((band.low, band.high) for band in bands), strict=True)
                panel.fill_between(tests, lows, highs, color=colour, alpha=0.15, linewidth=0)
            for test in changes:
                panel.axvline(test - 0.5, color="black", linewidth=0.7)
            panel.xaxis.set_major_locator(MaxNLocator(7, integer=True))
    for top, bottom, title in zip(axes[0], axes[-1], next(iter(rows.values())), strict=True):
        top.set_title(title, fontsize=10)
        bottom.set_xlabel("test")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return figure
