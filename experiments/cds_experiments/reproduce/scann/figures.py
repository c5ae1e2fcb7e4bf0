"""The figures of `cds-gym reproduce scann`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from cds_experiments.report.style import COLOURS, new_figure
from cds_experiments.reproduce.scann import receivers as methods
from cds_experiments.reproduce.scann.scenes import LEARNERS
from cds_experiments.reproduce.scann.sweeps import best
from cds_gym.perception import VoronoiPerceptor

STYLES: dict[str, dict[str, Any]] = {
    methods.VORONOI: {"color": COLOURS[0], "marker": "o"},
    methods.GRID: {"color": COLOURS[1], "marker": "s"},
    methods.KMEANS: {"color": COLOURS[2], "marker": "^"},
    methods.PLAIN_KMEANS: {"color": COLOURS[2], "marker": "v", "linestyle": ":"},
    methods.NEIGHBOURS: {"color": COLOURS[3], "marker": "D"},
    methods.SEQUENCE: {"color": "#777777", "linestyle": "--"},
}


def against_cells(sweep: pd.DataFrame) -> Figure:
    """Test error against cells, a panel for each channel and training size."""
    figure, axes = new_figure(sweep.channel.nunique(), sweep.symbols.nunique(), (10, 6.6), sharey="row")
    groups = sweep.groupby(["channel", "symbols"], sort=False)
    for panel, ((channel, symbols), own) in zip(np.ravel(axes), groups, strict=True):
        for method, rows in own[own.cells > 0].groupby("method"):
            # Each point is the best setting in its octave of cells.
            rows = best(rows.assign(octave=np.log2(rows.cells).round()), "octave").sort_values("cells")
            panel.loglog(rows.cells, rows["test error"], label=method, markersize=4, **STYLES[method])
        panel.set(
            title=f"{channel}, {symbols:,} training symbols", xlabel="cells", ylabel="symbol error rate"
        )
    return _with_legend(figure)


def against_size(sweep: pd.DataFrame) -> Figure:
    """Test error against training size, each method at its best setting for that size."""
    figure, axes = new_figure(1, sweep.channel.nunique(), (10, 4))
    for panel, (channel, own) in zip(np.ravel(axes), sweep.groupby("channel", sort=False), strict=True):
        for method, rows in best(own, "method", "symbols").groupby("method"):
            panel.loglog(rows.symbols, rows["test error"], label=method, markersize=4, **STYLES[method])
        panel.set(title=channel, xlabel="training symbols", ylabel="symbol error rate")
    return _with_legend(figure)


def recovery(errors: Mapping[str, np.ndarray]) -> Figure:
    """Each learner's error, block by block, for each drift."""
    figure, axes = new_figure(1, len(errors), (10, 4), sharey=True)
    for panel, (drift, rows) in zip(axes, errors.items(), strict=True):
        for learner, row, colour in zip(LEARNERS, rows, (0, 5, 2, 1, 9), strict=True):
            panel.semilogy(row, label=learner, color=COLOURS[colour], linewidth=1.2)
        panel.set(title=drift, xlabel="block", ylabel="symbol error rate")
    return _with_legend(figure)


def cell_pictures(scenes: Mapping[str, tuple[VoronoiPerceptor, np.ndarray]]) -> Figure:
    """For perceptors at focus 0: each cell coloured by its decision, the mesh, and some training samples."""
    figure, axes = new_figure(1, len(scenes), (10, 5.2))
    for panel, (title, (perceptor, received)) in zip(axes, scenes.items(), strict=True):
        reach = 1.12 * np.quantile(np.abs([received.real, received.imag]), 0.995)
        axis, cells = np.linspace(-reach, reach, 600), perceptor.structure_
        winners = cells.nearest(perceptor.points(axis + 1j * axis[:, None])).reshape(600, 600)
        walls = (winners != np.roll(winners, 1, 0)) | (winners != np.roll(winners, 1, 1))
        decisions = np.ma.masked_where(walls, perceptor.posteriors_.argmax(axis=1)[winners])
        colours = {"cmap": "tab20" if perceptor.situations > 2 else "coolwarm", "alpha": 0.45}
        panel.imshow(
            decisions, origin="lower", extent=(-reach, reach) * 2, interpolation="nearest", **colours
        )
        shown, centres = received.ravel()[:2000], cells.centres + perceptor.origin_
        panel.plot(shown.real, shown.imag, ".", color="#555555", markersize=1.2, rasterized=True)
        panel.add_collection(
            LineCollection(list(centres[cells.edges.T]), colors="black", linewidths=0.2, alpha=0.3)
        )
        panel.plot(*centres.T, "o", color="black", markersize=2.5)
        panel.set(title=f"{title}, {len(cells)} cells", xlim=(-reach, reach), ylim=(-reach, reach))
        panel.grid(False)
    return figure


def _with_legend(figure: Figure) -> Figure:
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    return figure
