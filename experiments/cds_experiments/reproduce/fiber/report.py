"""Reproduce the fibre case study of the cognitive dynamic system paper, and write its report."""

from dataclasses import asdict
from pathlib import Path

import pandas as pd

from cds_experiments.report.html_page import Page
from cds_experiments.reproduce.fiber import figures
from cds_experiments.reproduce.fiber.claims import REACH_GBPS, claims, reach
from cds_experiments.reproduce.fiber.cycles import Trajectory, run_cycles
from cds_experiments.reproduce.fiber.remedies import FORMATS, RATE_GBPS, remedies
from cds_experiments.reproduce.fiber.study import (
    FULL,
    LINK,
    PERCEPTORS,
    Measurements,
    Sizes,
    error_interval,
    power_dbm,
)
from cds_experiments.runner.folder import claim
from cds_gym._support.progress import progress_bars

_ASSUMPTIONS = (
    "The paper's Table 3 fixes the fibre and leaves the transceiver open. We assume 126 data subcarriers "
    f"of 256, no guard, and {LINK.residual_km:g} km of dispersion left uncompensated, because that gives "
    "the paper's conventional BER at 208 Gb/s. The memory that a focus level exploits comes from this "
    "assumption: a longer guard or exact compensation removes it. We do not know what the authors' link "
    "held, so a difference below is a difference between two links, not an error in the paper."
)


def reproduce(out: str | Path, sizes: Sizes = FULL) -> tuple[Path, pd.DataFrame]:
    """Run or resume the reproduction in `out`. Return the report's path and the table of claims."""
    versions = {name: kind.version for name, kind in PERCEPTORS.items()}
    settings = {"sizes": asdict(sizes), "link": asdict(LINK), "perceptors": versions}
    with claim(out, "reproduce fiber", settings) as folder, progress_bars() as bars:
        task = bars.add_task("", total=None)
        study = Measurements(
            folder, sizes, lambda name: bars.update(task, description=f"{name:<48}", advance=1)
        )
        runs = [run_cycles(study, kind) for kind in PERCEPTORS]
        receivers = remedies(study)
        table = claims(study, runs, receivers)
        report = _write_report(study, runs, table, receivers)
        bars.remove_task(task)
    return report, table


def _write_report(
    study: Measurements, runs: list[Trajectory], table: pd.DataFrame, receivers: pd.DataFrame
) -> Path:
    sizes = study.sizes
    page = Page(
        study.folder,
        "The cognitive dynamic system on a fibre link",
        f"Algorithm 1 on 20 spans of 80 km by split-step propagation, with {sizes.model:,} frames to model "
        f"and {sizes.score:,} others to score at each rate. The grid perceptor is the paper's; the "
        "sequence perceptor is ours. Brackets hold 95% intervals over runs of frames.",
    )
    if sizes.model < FULL.model:
        page.text(
            "This run is smaller than the paper's, which starves the grid: do not cite it.", highlight=True
        )
    page.text(_ASSUMPTIONS, highlight=True)

    page.heading("The paper's claims")
    page.table(
        "claims",
        table,
        "Error rates are from frames that neither trained a model nor steered the executive. Our seconds "
        "are processor time on this machine, without propagation; the paper's are MATLAB on a laptop. The "
        "paper's further 20% rests on needing no soft-decision FEC because no block passes the threshold.",
    )
    page.heading(f"Other remedies at {RATE_GBPS:g} Gb/s")
    page.table(
        "remedies",
        receivers,
        f"Rows with an SNR rest on {sizes.side_study:,} frames. Q gain is over the conventional receiver. "
        "It and the interval are left out where errors are too few. Products are real multiplications in "
        "the whole receiver, counted with radix-2 FFTs and an unpruned trellis. Overhead is the bandwidth "
        "that a guard adds.",
        FORMATS,
    )
    page.heading(f"The sequence perceptor at {REACH_GBPS:g} Gb/s")
    page.table("reach", reach(study), f"Fitted on {sizes.side_study:,} frames.", FORMATS)

    page.heading("The paper's figures")
    swept = f"{sizes.sweep:,} frames at each power"
    page.figure("figure-9", figures.conventional_sweeps(study, runs), f"Figure 9. No perceptor; {swept}.")
    for focused, level, number in ((False, "Focus 0", 10), (True, "Focus 1 and up", 12)):
        page.figure(
            f"figure-{number}",
            figures.cycle_sweeps(study, runs, focused),
            f"Figure {number}. {level}, by cycle: dashed with the previous model, and solid with the fresh "
            f"one where the block gave labels. Models are fitted at the best power; {swept}.",
        )
        page.figure(
            f"figure-{number + 1}",
            figures.virtual_actions(runs, focused),
            f"Figure {number + 1}. {level}: each cycle's measurement (large dot) and its virtual actions.",
        )
    page.figure(
        "figure-14", figures.learning_curves(runs), "Figure 14. The learning curve; m is the focus level."
    )

    page.heading("Cycle by cycle")
    for run in runs:
        formats = {"launch dBm": "+.1f", "BER, previous model": ".2e", "BER, fresh model": ".2e"}
        caption = f"The {run.kind} perceptor. Its models are in {run.kind}-models.npz, a ModelLibrary."
        page.table(f"cycles-{run.kind}", _cycle_table(run), caption, formats)
    return page.write()


def _cycle_table(run: Trajectory) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "cycle": cycle.number,
            "Gb/s": round(cycle.rate),
            "focus": cycle.focus,
            "launch dBm": power_dbm(cycle.rate),
            "previous model": f"{model.rate:g}, focus {model.focus}" if (model := cycle.previous) else "none",
            "BER, previous model": error_interval(cycle.previous_errors),
            "BER, fresh model": error_interval(cycle.errors) if cycle.fresh else None,
            "decoded": cycle.decoded,
            "next mode": cycle.mode.name.lower().replace("_", "-"),
        }
        for cycle in run.cycles
    )
