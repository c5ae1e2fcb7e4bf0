"""Decoding a capture from start to end: the table, the page, and the first receiver's outputs."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from cds_experiments.analysis import paired_difference
from cds_experiments.analysis.error_rates import error_rate, stretch_means
from cds_experiments.decoding.figures import before_and_after, error_curves
from cds_experiments.decoding.receivers import CURVE_SYMBOLS, Result, score, stream, strongest_phase
from cds_experiments.decoding.symbols import Alphabet
from cds_experiments.report.export import print_table, write_csv
from cds_experiments.report.html_page import Page
from cds_experiments.runner.folder import claim, fresh_folder
from cds_experiments.runner.imports import allow_imports
from cds_gym._support.progress import track
from cds_gym._support.storage import atomic
from cds_gym.control.receivers import BUILT_IN, Receiver
from cds_gym.ngnle.recordings.alignment import REPEATS, repeats
from cds_gym.ngnle.recordings.capture import Capture, read_capture
from cds_gym.ngnle.recordings.column import label_text
from cds_gym.ngnle.recordings.recording import Recording
from cds_gym.perception import Equalizer

RECEIVERS = tuple(dict.fromkeys(["equalizing", "linear", "decision-feedback", "volterra", *BUILT_IN]))
LEAST_SYMBOLS = 250  # to train on, and to score
PICTURED_SYMBOLS = 20_000
_FORMATS = {"symbol error rate": ".1e", "bit error rate": ".1e", "fit (s)": ".2f", "µs a symbol": ".2f"}


def decode(recording: Recording, names: Sequence[str], train: float, out: Path | None) -> Path:
    """Score the receivers `names` after `train`, a share or a number of symbols. Return the report's path."""
    allow_imports(*names)
    for name in names:
        Receiver.choose(name, 2)
    capture = read_capture(recording)
    if capture.rates is not None and len(capture.rates) > 1:
        raise ValueError(f"{recording.files[-1]} holds several rates, and decode takes a capture at one")
    total = len(capture.sent)
    split = int(train * total if train < 1 else train) if 0 < train < total else 0
    if min(split, total - split) < LEAST_SYMBOLS:
        raise ValueError(
            f"{total:,} symbols align, and --train {train:g} must leave {LEAST_SYMBOLS} in each part"
        )
    alphabet = Alphabet.of(capture)
    notes = _describe(capture, alphabet, split)
    print(capture.source, *notes, sep="\n")
    settings = asdict(recording) | {"receivers": names, "train": train}
    with claim(out or fresh_folder("decode"), "decode", settings) as folder:
        results = {}
        for name in track(names, "Training and scoring receivers"):
            try:
                results[name] = score(name, capture, split)
            except ValueError as error:
                notes.append(f"{name} cannot take this capture: {error}")
                print(notes[-1])
        if not results:
            raise ValueError("no receiver can take this capture")
        table, verdict = (
            _table(results, alphabet, capture.sent[split:]),
            _verdict(results, capture.sent[split:]),
        )
        write_csv(table, folder / "results.csv")
        _write_outputs(folder, *next(iter(results.items())), capture, alphabet, split)
        print_table(table, formats=_FORMATS)
        print(verdict)
        page = Page(folder, "Decoding a capture", capture.source)
        for note in notes:
            page.text(note, highlight=REPEATS in note)
        return _write_page(page, table, verdict, results, capture, alphabet, split)


def _describe(capture: Capture, alphabet: Alphabet, split: int) -> list[str]:
    size, delay, looped = capture.alignment
    notes = [
        f"Delay: {delay / size:,.10g} symbols ({delay:,} samples, at {size} a symbol)."
        + " What was sent is one period of a looped pattern." * looped,
        f"{len(capture.sent):,} symbols align. The first {split:,} train, and {len(capture.sent) - split:,} "
        f"are scored. There are {len(capture.labels)} situations; bits: {alphabet.mapping}.",
    ]
    return notes + [f"Warning: {REPEATS}."] * repeats(capture.sent[:split], capture.sent[split:])


def _table(results: Mapping[str, Result], alphabet: Alphabet, sent: np.ndarray) -> pd.DataFrame:
    rows = []
    for name, result in results.items():
        errors, bits = result.decided != sent, alphabet.bits.shape[1]
        rows.append(
            {
                "receiver": name,
                "focus": result.trial.focus,
                "symbol errors": int(errors.sum()),
                "symbol error rate": error_rate(errors),
                "bit error rate": error_rate(alphabet.wrong_bits(sent, result.decided), bits)
                if bits
                else None,
                "fit (s)": result.fit_seconds,
                "µs a symbol": 1e6 * result.decide_seconds / len(sent),
                "filter terms": getattr(result.model, "terms_", None),
            }
        )
    return pd.DataFrame(rows).astype({"filter terms": "Int64"})


def _verdict(results: Mapping[str, Result], sent: np.ndarray) -> str:
    """Which receivers the best one clearly beats, stretch by stretch on the same symbols."""
    rates = {name: stretch_means(result.decided != sent) for name, result in results.items()}
    best, *others = sorted(rates, key=lambda name: rates[name].mean())
    pairs = max(len(rates) * len(others) // 2, 1)
    close = [name for name in others if not paired_difference(rates[name], rates[best], pairs).low > 0]
    if close:
        return (
            f"No receiver makes fewer errors than {best}, which is not clearly ahead of {', '.join(close)}."
        )
    return f"{best} makes clearly fewer errors than every other receiver." if others else ""


def _write_outputs(
    folder: Path, name: str, result: Result, capture: Capture, alphabet: Alphabet, split: int
) -> None:
    arrays = {"decisions": alphabet.values[result.decided]}
    if alphabet.bits.size:
        arrays["llr"] = result.trial.apply(
            lambda received: alphabet.log_likelihood_ratios(result.model.predict_proba(received)),
            capture.received,
            split,
        )
    for file, array in arrays.items():
        with atomic(folder / f"{file}.npy") as draft:
            np.save(draft, array)
    result.model.save(folder / "model.npz")
    size, delay, looped = capture.alignment
    summary = {
        "receiver": name,
        "input": result.trial.described or "every sample",
        "samples_per_symbol": size,
        "delay_samples": delay,
        "looped": looped,
        "first_scored_symbol": capture.first_symbol + split,
        "labels": list(map(label_text, capture.labels)),
        "bits": ["".join(map(str, bits)) for bits in alphabet.bits],
    }
    with atomic(folder / "capture.json") as draft:
        draft.write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")


def _write_page(
    page: Page,
    table: pd.DataFrame,
    verdict: str,
    results: Mapping[str, Result],
    capture: Capture,
    alphabet: Alphabet,
    split: int,
) -> Path:
    page.heading("Error rates and cost")
    if verdict:
        page.text(verdict, highlight=True)
    chosen = "; ".join(f"{n}, {r.trial.described}" for n, r in results.items() if r.trial.described)
    caption = "The 95% intervals allow for errors in bursts. Times are CPU time on this machine."
    caption += (
        f" The last quarter of the training symbols chose the focus and input of these: {chosen}."
        * bool(chosen)
    )
    page.table("receivers", table, caption, _FORMATS)

    page.heading("Before and after")
    rows, size = capture.received[: split + PICTURED_SYMBOLS], capture.alignment.samples_per_symbol
    before, after, caption = np.atleast_2d(stream(rows[split:], size))[0], None, "The first scored symbols"
    for name, result in results.items():
        if isinstance(model := result.model, Equalizer):
            after = result.trial.apply(partial(model.equalize, points=alphabet.points), rows, split)
            after, caption = after[~np.isnan(after)], f"{caption}, as received and as {name} filters them"
            break
    caption += ". An eye is interpolated between the samples." if np.isrealobj(before) else "."
    page.figure("before-and-after", before_and_after(before, size, strongest_phase(capture), after), caption)

    scored = min(len(capture.sent) - split, CURVE_SYMBOLS)
    caption = f"On {scored:,} scored symbols, with 95% intervals. A triangle marks no errors at all."
    page.heading("Focus")
    curves = {name: result.by_focus for name, result in results.items()}
    page.figure("focus", error_curves(curves, "focus level", logarithmic=False), caption)
    page.heading("Training length")
    curves = {name: result.by_length for name, result in results.items()}
    page.figure("training-length", error_curves(curves, "training symbols", logarithmic=True), caption)
    return page.write()
