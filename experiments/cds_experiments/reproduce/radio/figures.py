"""The figures of the radio reproduction."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from cds_experiments.analysis import interval
from cds_experiments.report.style import COLOURS, new_figure
from cds_experiments.reproduce.radio.study import ALL_SETTINGS, L9, METRICS, ConfirmedStudy
from cds_experiments.runner.rollout import Rollout
from cds_experiments.taguchi import figure_of_merit


def decision_trace(run: Rollout, jammed: tuple[int, int]) -> Figure:
    """The paper's Fig. 4: one run, each decision marked by who made it."""
    figure, axes = new_figure(4, size=(8.0, 6.6), sharex=True)
    cycles, from_case = np.arange(len(run.rewards)) + 1, run.trace["from_case"][:, 0] > 0
    series = {
        "fitness": run.rewards,
        "power, dBm": run.info["power_dbm"],
        "bits a symbol": run.info["throughput"],
        "BER": np.maximum(run.info["ber"], 1e-20),
    }
    for panel, (name, values) in zip(axes, series.items(), strict=True):
        panel.axvspan(jammed[0] + 0.5, jammed[1] + 0.5, color="#fbe9dd", zorder=0, label="interferer on")
        panel.plot(cycles, values, color="#9aa5b1", linewidth=1)
        panel.plot(cycles[~from_case], values[~from_case], "*", color=COLOURS[1], markersize=11, label="GA")
        panel.plot(cycles[from_case], values[from_case], "o", color=COLOURS[0], markersize=5, label="CBR")
        panel.set(ylabel=name, yscale="log" if name == "BER" else "linear")
        panel.margins(y=0.15)
    axes[-1].set_xlabel("decision")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    return figure


def kiviat_charts(runs: Mapping[str, np.ndarray]) -> Figure:
    """The paper's Figs. 5 and 7: a chart for each run's METRICS. A three-pointed star is the ideal."""
    figure, axes = new_figure(1, len(runs), (9.5, 4.2), subplot_kw={"projection": "polar"}, squeeze=False)
    angles = np.linspace(0, 2 * np.pi, len(METRICS), endpoint=False)
    labels = [f"{name}\n({'low' if axis % 2 else 'high'} is good)" for axis, name in enumerate(METRICS)]
    for panel, (title, metrics), colour in zip(axes[0], runs.items(), COLOURS, strict=False):
        panel.fill(angles, metrics, facecolor=(colour, 0.3), edgecolor=colour, linewidth=1.5)
        panel.set(theta_zero_location="N", theta_direction=-1, ylim=(0, 100), yticks=[50, 100])
        panel.set_xticks(angles, labels, fontsize=9)
        panel.tick_params(axis="x", pad=24)
        panel.tick_params(axis="y", labelsize=8, labelcolor="#52606d")
        panel.set_title(f"{title}: figure of merit {figure_of_merit(metrics):.1f}", fontsize=11)
    return figure


def ranking(outcome: ConfirmedStudy) -> Figure:
    """All 81 settings from best to worst, beside what the L9 study predicted for each."""
    figure, axes = new_figure(size=(8.0, 4.0))
    settings = [tuple(levels) for levels in ALL_SETTINGS[np.argsort(-outcome.means.ravel(), kind="stable")]]
    ranks, means = np.arange(len(settings)) + 1, np.array([outcome.means[levels] for levels in settings])
    errors = [interval(outcome.others[levels]).high for levels in settings] - means
    axes.errorbar(ranks, means, errors, fmt=".", elinewidth=0.7, label="measured, with 95% interval")
    predicted = [outcome.study.predict(levels)[0] for levels in settings]
    axes.plot(ranks, predicted, "x", color="#9aa5b1", markersize=4, label="predicted from the L9")
    tried = [settings.index(tuple(levels)) for levels in L9]
    axes.plot(ranks[tried], means[tried], "o", color=COLOURS[2], markerfacecolor="none", label="L9 trials")
    chosen = settings.index(outcome.choice)
    axes.plot(ranks[chosen], means[chosen], "*", color=COLOURS[1], markersize=14, zorder=3, label="L9 choice")
    axes.set(xlabel="rank", ylabel="figure of merit")
    axes.legend(loc="lower left", frameon=False)
    return figure
