"""A table of text with named columns. Rows keep the numbers that a spreadsheet shows, for errors to name."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from cds_gym._support.text_tables import DELIMITERS, HEADER_ROWS, cut, first_lines, read_rows

MAX_FILE_BYTES = 4 << 30
_MISSING = re.compile(r"(?i)|-+|–|—|\?|#?n/?a|nan|nat|<na>|null|none|\\N|no ?data")


def words(name: str) -> str:
    """'preFecBer (avg)' is 'pre fec ber avg'."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"dB(?![a-z])", " db ", name)).replace("²", "2")
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def read_cells(path: Path, is_known: Callable[[str], bool], wanted: str) -> pd.DataFrame:
    """Categories of text. The header is the first of the fullest rows that have a known name."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"it is larger than {MAX_FILE_BYTES >> 30} GB")
    lines = first_lines(path)[:HEADER_ROWS]
    headers = [
        ((min(sum(map(bool, names)), 3), -row, len(names)), row, delimiter, names)
        for delimiter in DELIMITERS.strip(" ")
        for row, names in enumerate(cut(lines, delimiter))
        if sum(map(bool, names)) > 1 and any(map(is_known, names))
    ]
    if not headers:
        raise ValueError(f"no header names {wanted}; its first line is {lines[0].strip()[:200]!r}")
    _, row, delimiter, names = max(headers)
    frame = read_rows(path, delimiter, row + 1, len(names), dtype=object)
    columns: dict[str, pd.Series] = {}
    for at, name in enumerate(names):
        if name in columns:
            raise ValueError(f"row {row + 1}: two columns are named {name!r}")
        if name:
            columns[name] = relabelled(frame.pop(at).astype("category"), _plain)
    frame = pd.DataFrame(columns)
    repeats_header = np.logical_and.reduce([frame[name] == name for name in frame])
    return frame[~repeats_header].dropna(how="all")


def relabelled(cells: pd.Series, change: Callable[[str], str | None]) -> pd.Series:
    """The column with each distinct text changed, and missing where that gives None."""
    codes, texts = pd.factorize(np.array([*map(change, cells.cat.categories.tolist()), None], object))
    return pd.Series(pd.Categorical.from_codes(codes[cells.cat.codes], texts), cells.index, name=cells.name)


def distinct(cells: pd.Series) -> list[str]:
    """The texts that occur."""
    return cells.dropna().unique().tolist()


def numbers(cells: pd.Series) -> np.ndarray:
    """NaN where a cell is empty. No reading reaches a thousand, so a point or a comma marks decimals."""
    values = np.append([as_number(text) for text in cells.cat.categories.tolist()], np.nan)[cells.cat.codes]
    refuse(cells, np.isnan(values) & cells.notna(), "is not a number")
    return values


def as_number(text: str) -> float:
    """The number, which may have dB after it, or NaN."""
    try:
        return float(text.lower().removesuffix("db").replace(",", ".").replace("−", "-").replace("_", "?"))
    except ValueError:
        return np.nan


def refuse(cells: pd.Series, wrong: np.ndarray | pd.Series, cause: str) -> None:
    """Raise an error for the first wrong cell, if there is one."""
    if wrong.any():
        at = int(np.argmax(wrong))
        what = "the value is missing" if pd.isna(cell := cells.iloc[at]) else f"{cell[:40]!r} {cause}"
        raise ValueError(f"row {cells.index[at]}, column {cells.name!r}: {what}")


@contextmanager
def blamed(path: Path) -> Iterator[None]:
    """Put the file's name before any error."""
    try:
        yield
    except json.JSONDecodeError as error:
        line = error.doc.splitlines()[error.lineno - 1 :][:1] or [""]
        cause = f"{line[0].strip()[:60]!r} is not valid JSON ({error.msg})"
        raise ValueError(f"{path}: line {error.lineno}: {cause}") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path}: it is not UTF-8 text: save it as 'CSV UTF-8'") from None
    except (OSError, ValueError) as error:
        raise ValueError(f"{path}: {getattr(error, 'strerror', None) or str(error).strip()}") from None


def _plain(text: str) -> str | None:
    return None if _MISSING.fullmatch(text.strip()) else " ".join(text.split())
