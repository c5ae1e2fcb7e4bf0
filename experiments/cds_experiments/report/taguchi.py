"""The tables and the figure of a Taguchi study, for `tune` and for the radio reproduction."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cds_experiments.report.html_page import Page
from cds_experiments.report.style import COLOURS, new_figure, plain
from cds_experiments.taguchi import Study

Factors = Mapping[str, Sequence[Any]]  # each factor's name and levels
MEASURES = ("mean", "S/N, dB", "desirability")
FORMATS = {"mean": "#.5g", "S/N, dB": ".2f", "desirability": ".3f", "share of variation": ".1%"}
PANELS_ACROSS = 6


def settings_at(factors: Factors, levels: Sequence[int]) -> dict[str, Any]:
    """Each factor's value at the given levels."""
    return {name: values[level] for (name, values), level in zip(factors.items(), levels, strict=True)}


def level_text(value: Any) -> str:
    """A level as the user would write it."""
    return value if isinstance(value, str) else json.dumps(value)


def settings_text(factors: Factors, levels: Sequence[int]) -> str:
    """One combination of levels, in a line."""
    return ", ".join(f"{name}={level_text(value)}" for name, value in settings_at(factors, levels).items())


def levels_frame(factors: Factors, design: np.ndarray) -> pd.DataFrame:
    """A row for each combination of levels and a column for each factor."""
    return pd.DataFrame([settings_at(factors, levels) for levels in design]).map(level_text)


def trials_frame(study: Study, factors: Factors) -> pd.DataFrame:
    """Each trial's levels and measures."""
    numbers = pd.DataFrame({"trial": np.arange(len(study.design)) + 1})
    measures = pd.DataFrame(map(study.measure, study.responses), columns=MEASURES)
    return pd.concat([numbers, levels_frame(factors, study.design), measures], axis=1)


def effects_frame(study: Study, factors: Factors) -> pd.DataFrame:
    """The mean response and ratio at each level, and each factor's share of the variation among trials."""
    mean, ratio, rows = study.mean_model, study.ratio_model, []
    for (name, values), means, ratios in zip(factors.items(), mean.effects, ratio.effects, strict=True):
        share = np.mean(means**2) / variance if (variance := study.means.var()) else np.nan
        for level, value in enumerate(values):
            cells = mean.grand_mean + means[level], ratio.grand_mean + ratios[level]
            rows.append((name, level_text(value), *cells, np.nan if level else share))
    return pd.DataFrame(rows, columns=["factor", "level", *MEASURES[:2], "share of variation"])


def confirmation_frame(
    study: Study, factors: Factors, runs: Mapping[tuple[int, ...], np.ndarray]
) -> pd.DataFrame:
    """What was predicted for each confirmed combination, and what its fresh replicates showed."""
    rows = []
    for levels, replicates in runs.items():
        text = settings_text(factors, levels)
        rows += [(text, "predicted", *study.predict(levels)), (text, "confirmed", *study.measure(replicates))]
    return pd.DataFrame(rows, columns=["settings", "source", *MEASURES])


def profiles(study: Study, factors: Factors, response: str) -> Figure:
    """The predictions as each factor moves while the others stay at the predicted best."""
    best = study.predicted_best()
    across = min(len(factors), PANELS_ACROSS)
    bands = -(-len(factors) // across)
    size = min(10.0, 1.8 + 2.0 * across), 5.6 * bands
    figure, axes = new_figure(3 * bands, across, size, sharey="row", squeeze=False)
    for index in range(bands * across):
        band, column = divmod(index, across)
        panels = axes[3 * band : 3 * band + 3, column]
        if index >= len(factors):
            for panel in panels:
                panel.set_axis_off()
            continue
        name, values = list(factors.items())[index]
        moved = [(*best[:index], level, *best[index + 1 :]) for level in range(len(values))]
        curves = np.transpose([study.predict(levels) for levels in moved])
        for panel, curve, title in zip(panels, curves, (response, *MEASURES[1:]), strict=True):
            panel.plot(curve, "o-")
            panel.axvline(best[index], color=COLOURS[1], linestyle=":")
            panel.set(xticks=range(len(values)), xticklabels=[], xlim=(-0.4, len(values) - 0.6))
            panel.set_ylabel("" if column else plain(title))
        labels = [plain(level_text(value)) for value in values]
        panels[-1].set_xticklabels(labels, rotation=45 if sum(map(len, labels)) > 15 else 0)
        panels[-1].set_xlabel(plain(name))
    return figure


def add_study(page: Page, study: Study, factors: Factors, response: str) -> None:
    """Add the trials, the main effects and the prediction profiles to a report."""
    caption = (
        f"The mean {response} of {study.responses.shape[1]} replicates, its {study.goal}-is-better "
        "signal-to-noise ratio, and the geometric mean of their two desirabilities."
    )
    if study.floor:
        caption += (
            f" Not all responses are positive, so the ratios are of their heights over {study.floor:.4g}."
        )
    page.heading("Trials")
    page.table("trials", trials_frame(study, factors), caption, FORMATS)
    page.heading("Main effects")
    caption = (
        "Averages over the trials at each level, and each factor's share of the variance of trial means."
    )
    page.table("main effects", effects_frame(study, factors), caption, FORMATS)
    caption = (
        "Predictions as one factor moves. The others stay at the predicted best, marked by dotted lines."
    )
    page.figure("prediction profiles", profiles(study, factors, response), caption)
