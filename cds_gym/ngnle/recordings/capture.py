"""A recording's values: checked, and with the sent and received symbols in step."""

import re
from dataclasses import dataclass, replace

import numpy as np

from cds_gym.ngnle.recordings.alignment import Alignment, align
from cds_gym.ngnle.recordings.column import Column, Label
from cds_gym.ngnle.recordings.recording import MAX_SAMPLES_PER_SYMBOL, Recording
from cds_gym.perception.samples import MAX_AXES

_LABEL_WORD = re.compile(r"(?i)(?<![a-z])(sent|labels?|situations?|true|truth|tx)(?![a-z])")


@dataclass(frozen=True, eq=False)
class Capture:
    """A row for each symbol, in time order."""

    source: str  # which columns were read, in words
    labels: tuple[Label, ...]  # numbers in rising order, then names in alphabetical order
    sent: np.ndarray  # uint8 [rows]: positions in `labels`
    received: np.ndarray  # float32 or complex64 [rows, samples a symbol × dimension]
    rates: np.ndarray | None  # [rows], or [1] for all rows
    rate_name: str
    alignment: Alignment
    first_symbol: int  # the first row's position among the symbols in the file


def read_capture(recording: Recording) -> Capture:
    """Read a recording. At one rate it is aligned. A table of several rates has its rows in step already."""
    rate, sent_columns, observed = recording.columns()
    rates = _rates(recording, rate)
    is_table = rates is not None and len(rates) > 1
    for first, *others in (
        [[rate, *sent_columns, *observed]] if rate and is_table else [sent_columns, observed]
    ):
        for other in (other for other in others if len(other.values) != len(first.values)):
            raise ValueError(
                f"{other.file}: {other.name!r} has {len(other.values):,} rows, where {first.name!r} has "
                f"{len(first.values):,}"
            )
    situation = sent_columns[0]
    if len(sent_columns) == 2:
        situation = replace(situation, values=situation.numbers() + 1j * sent_columns[1].numbers())
    labels, sent = situation.labels(rounding=1e-6) if is_table else situation.labels()
    values = [_scaled(column.numbers(), 1e5 if is_table else 100) for column in observed]
    samples = np.stack(values, axis=1, dtype="F" if any(map(np.iscomplexobj, values)) else "f")
    if (axes := samples.view(np.float32).shape[1]) > MAX_AXES:
        raise ValueError(
            f"{observed[0].file}: an observation may hold up to {MAX_AXES} real numbers, not {axes}"
        )
    sizes = [size for size in range(1, MAX_SAMPLES_PER_SYMBOL + 1) if size * axes <= MAX_AXES]
    sizes = [recording.samples_per_symbol] if recording.samples_per_symbol else sizes
    # Situations that last many rows, as a sensor's do, give a correlation no sharp peak.
    is_slow = len(sent) == len(samples) and np.count_nonzero(np.diff(sent)) < len(sent) / 8
    alignment = None if is_table else align(sent, samples, sizes)
    if (alignment := alignment or (Alignment() if is_table or is_slow else None)) is None:
        raise ValueError(
            f"nothing aligns: {situation} does not show in {observed[0]} at any delay, with "
            f"{', '.join(map(str, sizes))} samples a symbol. Check that they belong together, resample to "
            "whole samples a symbol, and remove any carrier offset"
        )
    first_symbol, sent, received = alignment.apply(sent, samples)
    _refuse_copies(sent, received, observed, asked=bool(recording.observed))
    source = f"Sent: {' and '.join(map(str, sent_columns))}. Received: {' and '.join(map(str, observed))}."
    return Capture(source, labels, sent, received, rates, rate.name if rate else "", alignment, first_symbol)


def _rates(recording: Recording, column: Column | None) -> np.ndarray | None:
    given = None if isinstance(recording.rate, str | None) else np.array([float(recording.rate)])
    if column is None:
        return given
    rates = column.numbers()
    if (wrong := (rates.real <= 0) | (rates.imag != 0)).any():
        raise column.error(wrong.argmax(), "is not a positive number")
    if not (others := rates != rates[0]).any():
        return rates[:1] if given is None else given
    if given is not None:
        raise column.error(others.argmax(), f"is a second rate, where one was given ({given[0]:g})")
    return rates


def _scaled(values: np.ndarray, most_offset: float) -> np.ndarray:
    """The values as they are, unless single precision would lose their variation to their offset or scale."""
    some = values[:: len(values) // 10_000 + 1]
    centre = np.median(some.real) + (1j * np.median(some.imag) if np.iscomplexobj(some) else 0)
    spread = np.quantile(abs(some - centre), 0.99)
    extreme = abs(centre) > most_offset * spread or not most_offset**-3 < spread < most_offset**3
    return (values - centre) / spread if spread and extreme else values


def _refuse_copies(sent: np.ndarray, received: np.ndarray, columns: list[Column], asked: bool) -> None:
    """A column that gives the label away, by its name or its values, would leave nothing to decide."""
    rows = np.arange(0, len(sent), len(sent) // 20_000 + 1)
    copies = []
    for index, column in enumerate(columns):
        values = received[rows, index].astype(complex)
        for labels in (sent.take(rows + shift, mode="clip") for shift in range(-4, 5)):
            typical = np.zeros(256, complex)
            typical[labels] = values
            if np.mean(abs(values - typical[labels]) < 1e-3 * values.std()) > 0.999:
                copies.append(column)
                break
    named = [column for column in columns if not asked and _LABEL_WORD.search(column.name)]
    # Where all are copies, the channel is merely free of noise.
    for column in named + (copies if len(copies) < len(columns) else []):
        raise ValueError(
            f"{column.file}: column {column.name!r} looks like a copy of the situation, not an observation: "
            "remove it, or list the columns to use, as in recording={'path': ..., 'observed': ['I', 'Q']}"
        )
