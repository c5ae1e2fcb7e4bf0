"""The figures of a decoded capture."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from scipy.signal import resample_poly

from cds_experiments.analysis.error_rates import error_rate
from cds_experiments.report.style import COLOURS, new_figure, plain

EYE_POINTS = 48  # for each symbol


def before_and_after(before: np.ndarray, size: int, phase: int, after: np.ndarray | None) -> Figure:
    """Constellations of complex samples, and eyes of real ones. `before` has `size` samples a symbol."""
    figure, panels = new_figure(1, 1 if after is None else 2, size=(9, 4.4), squeeze=False)
    for panel, title, values in zip(panels[0], ("Received", "Equalised"), (before, after), strict=False):
        assert values is not None
        each, centre = (size, phase) if values is before else (1, 0)
        if np.iscomplexobj(values):
            _density(panel, values.real[centre::each], values.imag[centre::each], 120)
            panel.set(xlabel="I", ylabel="Q", aspect="equal")
        else:
            _eye(panel, values[centre:], each)
        panel.set_title(title)
    return figure


def _eye(panel: Any, samples: np.ndarray, size: int) -> None:
    fine = resample_poly(samples - samples.mean(), EYE_POINTS, size) + samples.mean()
    time = (np.arange(len(fine)) + EYE_POINTS) % (2 * EYE_POINTS) / EYE_POINTS - 1
    _density(panel, time, fine, np.linspace(-1, 1, 2 * EYE_POINTS + 1) - 0.5 / EYE_POINTS)
    panel.set(xlabel="time (symbols)", ylabel="amplitude")


def _density(panel: Any, x: np.ndarray, y: np.ndarray, x_bins: Any) -> None:
    ends = np.quantile([x, y], [0.001, 0.999], axis=1).T
    ends += 0.12 * np.diff(ends) * [-1, 1]
    panel.hist2d(x, y, (x_bins, 120), range=ends, cmap="Blues", norm=PowerNorm(0.5), rasterized=True)
    panel.grid(False)


def error_curves(curves: Mapping[str, Mapping[int, np.ndarray]], label: str, logarithmic: bool) -> Figure:
    """Each receiver's symbol error rate and its interval. No errors are drawn as half of one."""
    figure, panel = new_figure(size=(9, 4.2))
    for index, (name, points) in enumerate(curves.items()):
        rates, colour = [error_rate(errors) for errors in points.values()], COLOURS[index % len(COLOURS)]
        aside = 0.025 * (index - len(curves) / 2)  # so that equal points do not hide each other
        x = np.array(list(points)) * (1 + aside) if logarithmic else np.array(list(points)) + aside
        floor = 0.5 / len(next(iter(points.values())))
        y, low, high = np.transpose([(rate.estimate, rate.low, rate.high) for rate in rates]).clip(floor)
        seen = y > floor
        panel.plot(x, y, "-o", color=colour, markersize=4, markevery=seen.tolist(), label=plain(name))
        panel.vlines(x, low, high, color=colour, linewidth=1)
        panel.plot(x[~seen], y[~seen], "v", color=colour, markerfacecolor="white")
    panel.set(
        xlabel=label, ylabel="symbol error rate", yscale="log", xscale="log" if logarithmic else "linear"
    )
    ticks = sorted({x for points in curves.values() for x in points})
    panel.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    panel.set_xticks([], minor=True)
    figure.legend(loc="outside right upper", frameon=False)
    return figure
