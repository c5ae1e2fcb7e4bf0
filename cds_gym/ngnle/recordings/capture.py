"""A recording's values: checked, and with the sent and received symbols in step."""

import re
from dataclasses import dataclass, replace

import numpy as np

from cds_gym.ngnle.recordings.alignment import Alignment, align
from cds_gym.ngnle.recordings.column import MAX_SITUATIONS, Column, Label
from cds_gym.ngnle.recordings.recording import Recording
from cds_gym.perception.samples import MAX_AXES, MAX_SAMPLES_PER_SYMBOL

_LABEL_WORD = re.compile(r"(?i)(?<![a-z])(sent|labels?|situations?|truth|tx)(?![a-z])")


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
    if rate and is_table:
        _require_equal_lengths(rate, *sent_columns, *observed)
    situation = _complex(sent_columns)
    labels, sent = situation.labels(rounding=1e-6) if is_table else situation.labels()
    samples = _samples(observed, most_offset=1e5 if is_table else 100)
    alignment = Alignment() if is_table else align(sent, samples, recording.samples_per_symbol)
    if alignment is None:
        raise ValueError(
            f"nothing aligns: {situation} does not show in {observed[0]} at any delay. Check that they "
            f"belong together, at 1 to {MAX_SAMPLES_PER_SYMBOL} whole samples a symbol and no carrier offset"
        )
    first_symbol, sent, received = alignment.apply(sent, samples)
    guessed = [c for c in observed if not recording.observed and c.variable != situation.variable]
    for column in _copies(sent, received, observed, guessed):
        raise ValueError(
            f"{column.file}: column {column.name!r} looks like a copy of the situation, not an observation: "
            "remove it, or list the columns to use, as in recording={'path': ..., 'observed': ['I', 'Q']}"
        )
    source = f"Sent: {' and '.join(map(str, sent_columns))}. Received: {' and '.join(map(str, observed))}."
    return Capture(source, labels, sent, received, rates, rate.name if rate else "", alignment, first_symbol)


def _require_equal_lengths(first: Column, *others: Column) -> None:
    for other in others:
        if (rows := len(other.values)) != len(first.values):
            raise ValueError(
                f"{other.file}: {other.name!r} has {rows:,} rows, and {first.name!r} {len(first.values):,}"
            )


def _complex(columns: list[Column]) -> Column:
    """One column, or I and Q as one."""
    _require_equal_lengths(*columns)
    i, q = columns[0], columns[-1]
    return i if i is q else replace(i, values=i.numbers() + 1j * q.numbers())


def _samples(columns: list[Column], most_offset: float) -> np.ndarray:
    _require_equal_lengths(*columns)
    values = [_scaled(column.numbers(), most_offset) for column in columns]
    samples = np.stack(values, axis=1, dtype="F" if any(map(np.iscomplexobj, values)) else "f")
    if (axes := samples.view(np.float32).shape[1]) > MAX_AXES:
        raise ValueError(f"{columns[0].file}: an observation holds up to {MAX_AXES} real numbers, not {axes}")
    return samples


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


def _copies(
    sent: np.ndarray, received: np.ndarray, columns: list[Column], guessed: list[Column]
) -> list[Column]:
    """The columns that give the label away by their values, and the `guessed` ones whose names say so."""
    rows = np.arange(0, len(sent), len(sent) // 20_000 + 1)

    def follows(values: np.ndarray, shift: int) -> bool:
        labels, typical = sent.take(rows + shift, mode="clip"), np.zeros(MAX_SITUATIONS, complex)
        typical[labels] = values
        return bool(np.mean(abs(values - typical[labels]) < 1e-3 * values.std()) > 0.999)

    copies = [c for i, c in enumerate(columns) if any(follows(received[rows, i], s) for s in range(-4, 5))]
    if copies == columns:  # a channel free of noise, unless only the vague name "value" says that it is one
        copies = [column for column in guessed if "value" in column.name.lower()]
    return copies + [column for column in guessed if _LABEL_WORD.search(column.name.rpartition(".")[2])]
