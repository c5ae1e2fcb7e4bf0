"""A column of any file, as numbers or as labels. Every error names the file, the row and the cause."""

import cmath
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from cds_gym.perception.samples import MAX_MAGNITUDE

MAX_SITUATIONS = 256
MIN_OCCURRENCES = 6  # of a situation: one to learn and one to score in each split
ROUNDING = 0.02  # of their range: levels that were sent differ by more, and their rounding noise is less
Label = complex | str
_MISSING = {"", "-", "?", "na", "n/a", "#n/a", "nan", "<na>", "null", "<missing>", "<undefined>"}
# Beside decimal commas a point marks thousands, so it must fail.
_SPELLINGS = {".": str.maketrans("iI−", "jj-"), ",": str.maketrans("iI−,.", "jj-.!")}


@dataclass(frozen=True, eq=False)
class Column:
    """A text file's column, or one of a variable's. `name` is then as in "data[1]"."""

    file: str
    variable: str
    name: str
    values: np.ndarray
    rows: Sequence[int] | None = None  # as a spreadsheet would show them, where they are not 1, 2, 3 …
    decimal: str = "."

    def __str__(self) -> str:
        return f"{self.file}:{self.name}".removesuffix(":")

    def error(self, position: Any, cause: str) -> ValueError:
        """The error to raise for one cell."""
        cell, row = self.values[position], position + 1 if self.rows is None else self.rows[position]
        if isinstance(cell, str) and {".": ",", ",": "."}[self.decimal] in cell:
            cause += f" (the decimal mark here is {self.decimal!r}, and thousands take no separator)"
        cause = "the value is missing" if _is_missing(cell) else f"{str(cell)[:40]!r} {cause}"
        return ValueError(f"{self.file}: row {row}, column {self.name!r}: {cause}")

    @cached_property
    def distinct(self) -> int:
        """How many values the first rows have, but for rounding noise."""
        cells = pd.unique(self.values[:4096])
        numeric = cells.dtype.kind in "fc" and np.isfinite(cells).all()
        return len(set(_levels(cells.astype(complex), ROUNDING) if numeric else cells))

    def numbers(self) -> np.ndarray:
        """Finite float64 or complex128 values."""
        values = self.values
        if values.dtype.kind not in "biufc":
            values = np.fromiter((as_number(cell, self.decimal) for cell in values), complex, len(values))
        values = (
            values.astype(complex, copy=False) if values.imag.any() else values.real.astype(float, copy=False)
        )
        if not (usable := np.abs(values) < MAX_MAGNITUDE).all():
            raise self.error(
                usable.argmin(), "is too large" if abs(values[usable.argmin()]) > 0 else "is not a number"
            )
        return values

    def labels(self, rounding: float = ROUNDING) -> tuple[tuple[Label, ...], np.ndarray]:
        """The distinct values, numbers rising and then names, and each row's position among them.

        Numbers within `rounding` of each other, as a share of their range, are one level.
        """
        codes, cells = pd.factorize(self.values, use_na_sentinel=False)
        points = (
            cells if cells.dtype.kind in "biufc" else np.array([as_number(c, self.decimal) for c in cells])
        )
        if np.isfinite(points).all():
            merged, points = pd.factorize(_levels(points.astype(complex), rounding))
            codes, cells = merged[codes], points
        if len(cells) > MAX_SITUATIONS:
            cause = f"is past the limit of {MAX_SITUATIONS} distinct values, so these are not symbols"
            raise self.error(np.argmax(codes == MAX_SITUATIONS), cause)
        values = [
            complex(p) if cmath.isfinite(p) else str(c).strip() for p, c in zip(points, cells, strict=True)
        ]
        labels = sorted(
            set(values), key=lambda v: (np.inf, 0, v.casefold()) if isinstance(v, str) else (v.real, v.imag)
        )
        ranks = np.array([labels.index(value) for value in values], np.uint8)
        counts, spellings = np.bincount(sent := ranks[codes]), dict[str, Label]()
        for code, (cell, value) in enumerate(zip(cells, values, strict=True)):
            if _is_missing(cell) or cmath.isinf(points[code]):
                raise self.error(np.argmax(codes == code), "is not a name or a finite number")
            if (other := spellings.setdefault(str(value).casefold(), value)) != value:
                raise self.error(np.argmax(codes == code), f"differs from {other!r} only in letter case")
            if counts[ranks[code]] < MIN_OCCURRENCES:
                raise self.error(np.argmax(codes == code), f"needs {MIN_OCCURRENCES} rows to learn and score")
        if len(labels) < 2:
            raise self.error(0, "is the situation in every row, and at least two are needed")
        return tuple(labels), sent


def label_text(label: Label) -> str:
    """A label as people write it."""
    return label if isinstance(label, str) else f"{label if label.imag else label.real:.12g}"


def as_number(cell: Any, decimal: str) -> complex:
    """A cell's number, or NaN. Text may be complex, as Python or MATLAB write it."""
    text = str(cell).translate(_SPELLINGS[decimal if isinstance(cell, str) else "."])
    text = text.replace(" + ", "+").replace(" - ", "-").replace("+-", "-")
    # Python would read a lone "j" as a number, "1_2" as twelve, and a spreadsheet's "(5)" as plus five.
    if text.strip(" +-jJ()") and "_" not in text and ("(" not in text or "j" in text):
        with suppress(ValueError):
            return complex(text)
    return cmath.nan


def _is_missing(cell: Any) -> bool:
    return bool(pd.isna(cell)) or str(cell).strip().casefold() in _MISSING


def _levels(points: np.ndarray, rounding: float) -> np.ndarray:
    """Each of these distinct points as its level, if they lie in tight groups that are far apart."""
    if len(points) <= MAX_SITUATIONS and (points == points.round()).all():
        return points
    reach = rounding * max(np.ptp(points.real), np.ptp(points.imag))
    rest, centres = points[:16384], list[complex]()
    while len(rest) and len(centres) <= MAX_SITUATIONS:
        near = abs(rest - rest[0]) <= reach
        centres.append(rest[near].mean())
        rest = rest[~near]
    if len(rest) or not 1 < len(centres) < len(points):
        return points
    tree = KDTree(np.array(centres)[:, None].view(float))
    noise, nearest = tree.query(points[:, None].view(float))
    gap = tree.query(tree.data, k=[2])[0].min()
    return (
        np.round(centres, 2 - int(np.floor(np.log10(gap))))[nearest] + 0.0
        if 20 * noise.max() < gap
        else points
    )
