"""The counterparts of the fibre paper's Figures 9 to 14."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cds_experiments.report.style import COLOURS, new_figure
from cds_experiments.reproduce.fiber.cycles import RULES, Cycle, Trajectory
from cds_experiments.reproduce.fiber.remedies import RATE_GBPS
from cds_experiments.reproduce.fiber.study import Measurements

_MOST_CURVES = 8


def conventional_sweeps(study: Measurements, runs: list[Trajectory]) -> Figure:
    """Figure 9: BER against launch power without a perceptor."""
    figure, panel = new_figure(size=(6.5, 4))
    rates = sorted({RATE_GBPS} | {cycle.rate for run in runs for cycle in run.cycles})
    for index in np.unique(np.linspace(0, len(rates) - 1, _MOST_CURVES).round().astype(int))[::-1]:
        panel.semilogy(*study.sweep(None, rates[index]), marker=".", label=f"{rates[index]:g} Gb/s")
    _threshold(panel, 0)
    panel.set(xlabel="launch power, dBm", ylabel="BER")
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def cycle_sweeps(study: Measurements, runs: list[Trajectory], focused: bool) -> Figure:
    """Figures 10 and 12: BER against launch power in each cycle, with the previous and the fresh model."""
    figure, panels = new_figure(1, len(runs), size=(10, 5))
    for run, panel in zip(runs, panels, strict=True):
        for colour, cycle in _shown(run, focused):
            previous = study.sweep(cycle.previous, cycle.rate)
            panel.semilogy(
                *previous, "--x", color=colour, lw=1, ms=4, label=None if cycle.fresh else _label(cycle)
            )
            if cycle.fresh:
                panel.semilogy(*study.sweep(cycle.fresh, cycle.rate), ".-", color=colour, label=_label(cycle))
        _threshold(panel, int(focused))
        panel.set(title=f"{run.kind} perceptor", xlabel="launch power, dBm", ylabel="BER")
        _legend_below(panel)
    return figure


def virtual_actions(runs: list[Trajectory], focused: bool) -> Figure:
    """Figures 11 and 13: the internal reward and the BER that each cycle predicts for higher rates."""
    figure, panels = new_figure(2, len(runs), size=(10, 7), sharex="col")
    for run, (rewards, errors) in zip(runs, panels.T, strict=True):
        for colour, cycle in _shown(run, focused):
            if len(cycle.virtual):
                rate, error, reward = cycle.virtual.T
                rewards.semilogy(rate, reward, ".-", color=colour)
                errors.semilogy(rate, error, ".-", color=colour, label=_label(cycle))
                errors.plot(rate[0], error[0], "o", color=colour)
        _threshold(errors, int(focused))
        rewards.set(title=f"{run.kind} perceptor", ylabel="virtual internal reward (Eq. 25)")
        errors.set(xlabel="rate, Gb/s", ylabel="virtual BER")
        _legend_below(errors)
    return figure


def learning_curves(runs: list[Trajectory]) -> Figure:
    """Figure 14, with the rate above it."""
    figure, panels = new_figure(3, len(runs), size=(10, 7), sharex="col", sharey="row")
    for run, (rates, rewards, errors) in zip(runs, panels.T, strict=True):
        numbers, failed = [cycle.number for cycle in run.cycles], [c for c in run.cycles if not c.decoded]
        rates.plot(numbers, [cycle.rate for cycle in run.cycles], ".-")
        rates.plot([c.number for c in failed], [c.rate for c in failed], "x", ms=8, label="block lost")
        rates.axhline(RATE_GBPS, color="#777777", ls=":", label="the paper's final rate")
        for before, cycle in zip(run.cycles, run.cycles[1:], strict=False):
            if cycle.focus != before.focus:
                place = {"xytext": (0, 7), "textcoords": "offset points", "ha": "center", "size": 8}
                rates.annotate(f"m={cycle.focus}", (cycle.number, cycle.rate), **place)
        rewards.semilogy(numbers, [cycle.reward for cycle in run.cycles], ".-")
        errors.semilogy(numbers, [cycle.errors.mean() for cycle in run.cycles], ".-", label="BER")
        limits = [RULES.threshold(cycle.focus) for cycle in run.cycles]
        errors.step(numbers, limits, where="mid", color="black", lw=1, ls=":", label="FEC threshold")
        errors.xaxis.set_major_locator(MaxNLocator(integer=True))
        rates.set_title(f"{run.kind} perceptor")
        rates.margins(y=0.12)
        errors.set_xlabel("perception-action cycle")
    for panel, name in zip(panels[:, 0], ("rate, Gb/s", "internal reward (Eq. 25)", "BER"), strict=True):
        panel.set_ylabel(name)
    panels[0, 0].legend(frameon=False, loc="upper left", ncols=2)
    panels[2, 0].legend(frameon=False, loc="lower left")
    return figure


def _shown(run: Trajectory, focused: bool) -> list[tuple[str, Cycle]]:
    cycles = [cycle for cycle in run.first_visits() if (cycle.focus > 0) == focused]
    return [(COLOURS[index % len(COLOURS)], cycle) for index, cycle in enumerate(cycles)]


def _label(cycle: Cycle) -> str:
    return f"{cycle.number}: {cycle.rate:g} Gb/s" + (f", m={cycle.focus}" if cycle.focus > 1 else "")


def _threshold(panel: Any, focus: int) -> None:
    panel.axhline(float(RULES.threshold(focus)), color="black", lw=1, ls=":", label="FEC threshold")


def _legend_below(panel: Any) -> None:
    panel.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=3, frameon=False, fontsize=8)
