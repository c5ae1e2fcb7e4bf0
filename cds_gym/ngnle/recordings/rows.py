"""A recording's values, checked and packed. Every file format passes its rows through here."""

import cmath
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cds_gym.perception.samples import MAX_AXES, MAX_MAGNITUDE

CHUNK_ROWS = 2**18
MAX_RATES, MAX_SITUATIONS = 512, 256
_MISSING = {"", "-", "?", "na", "n/a", "#n/a", "nan", "<na>", "null", "<missing>", "<undefined>"}
_SPELLINGS = {
    ".": str.maketrans("iI−", "jj-"),
    ",": str.maketrans("iI−,.", "jj-.!"),  # beside decimal commas a point marks thousands, so it must fail
}
Label = complex | str


class Chunk(NamedTuple):
    """Some rows as a file gave them. Each column has its name, and the rows' numbers as its index."""

    rate: pd.Series
    situation: pd.Series
    observed: Sequence[pd.Series]
    decimal: str = "."


@dataclass(frozen=True, eq=False)
class Rows:
    """A whole recording, in the file's order."""

    rates: tuple[float, ...]  # rising
    rate_name: str
    labels: tuple[Label, ...]  # numbers in rising order, then names in alphabetical order
    first_rows: tuple[int, ...]  # where each label first occurs
    rate_index: np.ndarray  # uint16 [rows]
    sent: np.ndarray  # uint8 [rows]: positions in `labels`
    received: np.ndarray  # float32 or complex64, [rows] or [rows, dimension]


def label_text(label: Label) -> str:
    """A label as an error message shows it."""
    return repr(label) if isinstance(label, str) else f"{label if label.imag else label.real:.12g}"


def collect(chunks: Iterable[Chunk]) -> Rows:
    """Check and pack the chunks one by one, so that no more than one is ever held as text."""
    rates, labels = _Codes(MAX_RATES, numeric=True), _Codes(MAX_SITUATIONS, numeric=False)
    observed, rate_name = [], ""
    for chunk in chunks:
        if len(chunk.rate):
            rate_name = str(chunk.rate.name)
            rates.add(chunk.rate, chunk.decimal)
            labels.add(chunk.situation, chunk.decimal)
            observed.append(_observations(chunk))
    if not observed:
        raise ValueError("it has no rows of measurements")
    received = np.concatenate(observed)
    (rate_values, _, rate_index), (names, first_rows, sent) = rates.in_order(), labels.in_order()
    rising = tuple(complex(rate).real for rate in rate_values)
    return Rows(rising, rate_name, names, first_rows, rate_index, sent, received)


class _Codes:
    """A column with few distinct values, as small integers."""

    def __init__(self, most: int, numeric: bool) -> None:
        self.most, self.numeric = most, numeric
        self.dtype = np.min_scalar_type(most - 1)
        self.first_rows: dict[Label, int] = {}
        self.codes: dict[Label, int] = {}
        self.parts: list[np.ndarray] = []

    def add(self, column: pd.Series, decimal: str) -> None:
        codes, _ = pd.factorize(column, use_na_sentinel=False)
        # Codes are given in order of appearance, so their running maximum finds where each is new.
        firsts = np.searchsorted(np.maximum.accumulate(codes), np.arange(codes.max() + 1))
        known = [self._code(column, int(position), decimal) for position in firsts]
        self.parts.append(np.array(known, self.dtype)[codes])

    def _code(self, column: pd.Series, position: int, decimal: str) -> int:
        cell = column.iloc[position]
        number = _number(cell, decimal)
        if self.numeric and not (number.real > 0 and number.imag == 0 and cmath.isfinite(number)):
            raise _bad_cell(column, position, "is not a positive number", decimal)
        if _is_missing(cell) or cmath.isinf(number):
            raise _bad_cell(column, position, "is not a name or a finite number", decimal)
        value = number if cmath.isfinite(number) else str(cell).strip()
        if value not in self.codes:
            if len(self.codes) == self.most:
                raise _bad_cell(column, position, f"is past the limit of {self.most} distinct values")
            for other in self.codes:
                if str(other).casefold() == str(value).casefold():
                    raise _bad_cell(column, position, f"differs from {other!r} only in letter case")
            self.codes[value], self.first_rows[value] = len(self.codes), int(column.index[position])
        return self.codes[value]

    def in_order(self) -> tuple[tuple[Label, ...], tuple[int, ...], np.ndarray]:
        """The sorted values, the row where each first occurs, and every row's position among them."""
        values = sorted(
            self.codes,
            key=lambda v: (math.inf, 0, v.casefold()) if isinstance(v, str) else (v.real, v.imag, ""),
        )
        ranks = np.argsort([self.codes[value] for value in values]).astype(self.dtype)
        first_rows = tuple(self.first_rows[value] for value in values)
        return tuple(values), first_rows, np.concatenate([ranks[part] for part in self.parts])


def _observations(chunk: Chunk) -> np.ndarray:
    columns = [_numbers(column, chunk.decimal) for column in chunk.observed]
    values = np.stack(columns, axis=1)
    if (axes := values.view(np.float32).shape[1]) > MAX_AXES:
        raise ValueError(f"an observation may hold up to {MAX_AXES} real numbers, not {axes}")
    return columns[0] if len(columns) == 1 else values


def _numbers(column: pd.Series, decimal: str) -> np.ndarray:
    values = column.to_numpy()
    if values.dtype.kind not in "iufc":
        values = np.fromiter((_number(cell, decimal) for cell in values), complex, len(values))
    if not values.imag.any():
        values = values.real.astype(float)
    sizes = np.abs(values)
    if not (usable := sizes < MAX_MAGNITUDE).all():
        raise _bad_cell(column, usable.argmin(), f"is not a number under {MAX_MAGNITUDE:g}", decimal)
    # Perceptors work in single precision, which would round such a column's variation away.
    if len(values) >= 100 and 0 < np.abs(values - values[0]).max() < 1e-5 * sizes[0]:
        raise _bad_cell(column, 0, "varies only past its fifth digit: subtract the offset")
    return values.astype(np.complex64 if values.dtype.kind == "c" else np.float32)


def _number(cell: Any, decimal: str) -> complex:
    """A cell's number, or NaN. Text may be complex, as Python or MATLAB write it."""
    if isinstance(cell, str):
        text = cell.translate(_SPELLINGS[decimal]).replace(" + ", "+").replace(" - ", "-").replace("+-", "-")
        # Python would read a lone "j" as a number, "1_2" as twelve, and a spreadsheet's "(5)" as plus five.
        if text.strip(" +-jJ()") and "_" not in text and ("(" not in text or "j" in text):
            try:
                return complex(text)
            except ValueError:
                return cmath.nan
    elif isinstance(cell, int | float | complex | np.number):
        return complex(cell)
    return cmath.nan


def _is_missing(cell: Any) -> bool:
    return bool(pd.isna(cell)) or str(cell).strip().casefold() in _MISSING


def _bad_cell(column: pd.Series, position: Any, cause: str, decimal: str | None = None) -> ValueError:
    cell, place = column.iloc[position], f"row {column.index[position]}, column {column.name!r}"
    if _is_missing(cell):
        return ValueError(f"{place}: the value is missing")
    if decimal and isinstance(cell, str) and {".": ",", ",": "."}[decimal] in cell:
        cause += f" (the decimal mark here is {decimal!r}, and thousands take no separator)"
    return ValueError(f"{place}: {str(cell)[:40]!r} {cause}")
