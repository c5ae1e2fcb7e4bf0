"""`cds-gym reproduce wdm`: the study's report."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from cds_experiments.analysis import paired_difference
from cds_experiments.report.html_page import Page
from cds_experiments.report.style import COLOURS, new_figure
from cds_experiments.reproduce.wdm import study
from cds_experiments.reproduce.wdm.replay import replay_gaps
from cds_experiments.reproduce.wdm.study import CHANNELS, DEPTHS, PERCEPTORS, SPANS, Size
from cds_experiments.runner.folder import claim, piece
from cds_gym._support.progress import track
from cds_gym.fiber import Format, gmi

Sweep = dict[str, np.ndarray]  # [powers, depths] for each figure


def reproduce(out: str | Path, size: Size = study.FULL) -> tuple[Path, list[str]]:
    """Write the report under `out`, and return its path and its findings."""
    with claim(out, "reproduce wdm", asdict(size)) as folder:
        summary = (
            f"{CHANNELS} channels of {size.symbol_rate_gbd:g} GBd in two polarisations, over {len(SPANS)} "
            f"spans of 80 km. Figures are the middle channel's, from at least {size.symbols:,} symbols a "
            "polarisation."
        )
        page, powers = Page(folder, "Many channels on one fibre", summary), np.array(size.powers_dbm)
        sweeps = {format: _sweep(folder, size, CHANNELS, format, powers) for format in size.formats}
        best_dbm = round(study.peak(powers, sweeps["16qam"]["snr_db"][:, 0])[0], 1)
        findings = [
            _add_power(page, size, sweeps),
            _add_random_links(page, folder, size),
            _add_depths(page, folder, size, sweeps["16qam"], best_dbm),
            _add_perceptors(page, folder, size, best_dbm),
            *([_add_replay(page, folder, size)] if size.replays else []),
        ]
        return page.write(), findings


def _sweep(folder: Path, size: Size, count: int, format: str, powers: np.ndarray) -> Sweep:
    found = [
        piece(folder, f"{count}-{format}-{power:+g}", partial(study.sweep, size, count, format, power))
        for power in track(powers, f"{count} × {format}")
    ]
    return {name: np.array([each[name] for each in found]) for name in found[0]}


def _gmi_in_gaussian_noise(format: str, snr_db: float) -> float:
    rng = np.random.default_rng(0)
    sent, noise = Format(format).draw(50_000, rng), Format("gaussian").draw(50_000, rng)
    return gmi(sent, Format(format).symbols(sent) + noise * 10 ** (-snr_db / 20), format)


def _add_power(page: Page, size: Size, sweeps: dict[str, Sweep]) -> str:
    powers = np.array(size.powers_dbm)
    fine = np.linspace(powers[0], powers[-1], 25)
    model = np.array([study.model_snr_db(SPANS, size.channels(CHANNELS, dbm))[CHANNELS // 2] for dbm in fine])
    figure, (left, right) = new_figure(1, 2, (10, 4))
    left.plot(fine, model, color="#52606d", label="Gaussian-noise model")
    for (format, sweep), colour, mark in zip(sweeps.items(), COLOURS, "osx", strict=False):
        left.plot(powers, sweep["snr_db"][:, 0], mark, color=colour, fillstyle="none", label=format)
        right.plot(powers, sweep["gmi_bits"][:, 0], mark, color=colour, fillstyle="none")
        right.plot(fine, [_gmi_in_gaussian_noise(format, snr) for snr in model], color=colour, linewidth=1)
    left.set(xlabel="launch power of each channel, dBm", ylabel="SNR, dB")
    right.set(xlabel="launch power of each channel, dBm", ylabel="GMI, bits a symbol and polarisation")
    left.legend(frameon=False)
    peaks = {"model": study.peak(fine, model)}
    peaks |= {format: study.peak(powers, sweep["snr_db"][:, 0]) for format, sweep in sweeps.items()}
    finding = f"The best SNR is {', '.join(f'{snr:.2f} dB ({name})' for name, (_, snr) in peaks.items())}."
    page.heading("SNR and GMI against launch power")
    page.text(finding, highlight=True)
    page.figure("power", figure, "Marks are the split step, and lines the model. Only dispersion is undone.")
    table = pd.DataFrame([(name, *top) for name, top in peaks.items()], columns=["by", "best dBm", "SNR, dB"])
    page.table("best power", table, formats={"best dBm": "+.1f", "SNR, dB": ".2f"})
    return finding


def _add_random_links(page: Page, folder: Path, size: Size) -> str:
    rows = []
    for seed in track(range(size.random_links), "random links"):
        spans, channels = study.random_link(seed, size)
        found = piece(folder, f"random-{seed}", partial(study.random_link_snr_db, seed, size))
        plain, coherent = (study.model_snr_db(spans, channels, each) for each in (False, True))
        gaps = found["gaussian"] - coherent, found["gaussian"] - plain, found["16qam"] - plain
        rows += [(seed, len(spans), *values) for values in zip(*gaps, strict=True)]
    names = ["Gaussian symbols, coherent model", "Gaussian symbols", "16-QAM"]
    gaps_db = pd.DataFrame(rows, columns=["link", "spans", *names])
    table = gaps_db[names].agg(["min", "mean", "max"]).T.reset_index(names="gap, dB")
    ranges = "; ".join(f"{low:+.2f} to {high:+.2f} dB ({name})" for name, low, _, high in table.to_numpy())
    finding = f"On {size.random_links} random links the split step's SNR less the model's is {ranges}."
    page.heading("The model on random links")
    page.text(finding, highlight=True)
    caption = (
        f"All {len(rows)} channels of links of 5 to 12 unequal spans, at unequal powers around the best."
    )
    page.table("random links", table, caption, dict.fromkeys(table.columns[1:], "+.2f"))
    return finding


def _add_depths(page: Page, folder: Path, size: Size, among_five: Sweep, best_dbm: float) -> str:
    powers = np.array(size.powers_dbm)
    higher = np.concatenate([powers, powers[-1] + (powers[1] - powers[0]) * np.arange(1, 5)])
    cases = {
        "gain_alone_db": ("alone", higher, _sweep(folder, size, 1, "16qam", higher)["snr_db"]),
        "gain_db": (f"in the middle of {CHANNELS}", powers, among_five["snr_db"]),
    }
    own_db = piece(folder, "own", partial(study.sweep, size, 1, "16qam", best_dbm, noise=False))["snr_db"]
    table = pd.DataFrame({"depth": DEPTHS, "cancelled_share": 1 - 10 ** ((own_db[0] - own_db) / 10)})
    figure, axes = new_figure(1, 2, (10, 4), sharey=True)
    for panel, (column, (title, dbm, snr_db)) in zip(axes, cases.items(), strict=True):
        best = np.array([study.peak(dbm, each)[1] for each in snr_db.T])
        table[column] = best - best[0]
        panel.plot(dbm, snr_db, ".-", label=[f"depth {depth}" for depth in DEPTHS])
        panel.set(title=title, xlabel="launch power, dBm")
    axes[0].set_ylabel("SNR, dB")
    axes[0].legend(frameon=False)
    gains = ", ".join(f"{row.gain_db:.2f} dB at {row.depth}" for row in table[1:].itertuples())
    finding = f"Backpropagating one of {CHANNELS} channels gains {gains} steps a span."
    page.heading("Backpropagation")
    page.text(finding, highlight=True)
    page.figure("depths", figure, "16-QAM. The depth is the steps for each span, on the channel's own band.")
    caption = "The share of a channel's own interference that is cancelled, and the gain in the best SNR."
    page.table("depths", table.round(3), caption, dict.fromkeys(table.columns[1:], ".2f"))
    return finding


def _add_replay(page: Page, folder: Path, size: Size) -> str:
    found = piece(folder, "replay", partial(replay_gaps, size.replays, size.symbols))
    table = pd.DataFrame({name: values.ravel() for name, values in found.items()})
    table["gap_db"] = gaps = table.solver_snr_db - table.env_snr_db
    finding = (
        f"Under cds-twin's commands the split step's SNR less FiberWDM-v0's is {gaps.mean():+.2f} dB on "
        f"average, and from {gaps.min():+.2f} to {gaps.max():+.2f} dB."
    )
    page.heading("The network environment on the solver")
    page.text(finding, highlight=True)
    caption = (
        f"Five lightpaths with 16-QAM on the default line, in one cycle of each of {size.replays} episodes."
    )
    page.table("replay", table, caption, dict.fromkeys(table.columns[1:], ".2f"))
    return finding


def _add_perceptors(page: Page, folder: Path, size: Size, best_dbm: float) -> str:
    rows, claims = [], len(PERCEPTORS) * len(study.PERCEPTOR_CASES)
    for excess_db, transceiver in track(study.PERCEPTOR_CASES, "perceptors"):
        power = best_dbm + excess_db
        errors = piece(
            folder, f"perceptors-{power:+g}", partial(study.perceptor_errors, size, power, transceiver)
        )
        case = f"{power:+g} dBm" + (f", transceivers at {transceiver:g} dB" if transceiver else "")
        nearest = errors["nearest"].mean()
        for name in PERCEPTORS:
            fewer = paired_difference(100 * errors["nearest"] / nearest, 100 * errors[name] / nearest, claims)
            rows.append((case, name, nearest, errors[name].mean(), fewer))
    table = pd.DataFrame(rows, columns=["link", "perceptor", "nearest point's BER", "BER", "fewer errors, %"])
    case, name, _, _, fewer = max(rows, key=lambda row: row[-1].low)
    finding = (
        f"With dispersion undone, a perceptor makes {fewer:.1f}% fewer bit errors ({name}; {case})."
        if fewer.low > 0
        else "With dispersion undone, no perceptor makes clearly fewer errors than the nearest point."
    )
    page.heading("Perceptors")
    page.text(finding, highlight=True)
    caption = (
        "16-QAM, trained on one seed and scored on another. The 95% intervals hold for all rows at once."
    )
    page.table(
        "perceptors", table, caption, dict.fromkeys(table.columns[2:4], ".2e") | {table.columns[4]: "+.1f"}
    )
    return finding
