"""The look that all figures share. They are made without pyplot, so they need no display."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart, then five of Paul Tol's.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"),
    *("#332288", "#882255", "#999933", "#777777", "#44AA99"),
)


def new_figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] | None = None, **options: Any
) -> tuple[Figure, Any]:
    """Like `pyplot.subplots`, in the reports' style. `size` is in inches."""
    size = size or (min(10.0, 2.5 + 4.0 * columns), 1.2 + 2.6 * rows)
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots(rows, columns, **options)
    for panel in np.ravel(axes):
        panel.set_prop_cycle(color=COLOURS)
        panel.grid(color="#e4e7eb", linewidth=0.7)
        panel.set_axisbelow(True)
        for side in {"top", "right"} & panel.spines.keys():
            panel.spines[side].set_visible(False)
    return figure, axes


def plain(label: str) -> str:
    """A user's text as a label that matplotlib does not read as mathematics."""
    return label.replace("$", r"\$")
