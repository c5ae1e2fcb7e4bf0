"""Tables in text files, as people save them: with any of several delimiters, a title, and empty rows."""

import csv
import warnings
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

FIRST_ROWS, HEADER_ROWS = 2000, 200  # that decide the layout, and that are searched for known names
DELIMITERS = ",;\t| "
Table = list[list[str]]


def first_lines(path: Path) -> list[str]:
    """The lines that decide the layout."""
    with path.open(encoding="utf-8-sig") as file:
        # NumPy's savetxt puts '#' before a header, and MATLAB's users '%'.
        lines = [line.lstrip("#%") for line in islice(file, FIRST_ROWS)]
    if not any(map(str.strip, lines)):
        raise ValueError("it is empty")
    return lines


def cut(lines: list[str], delimiter: str, characters: int | None = None) -> Table:
    """The cells in the first `characters` of each line."""
    lines = [line[:characters].expandtabs(1) if delimiter == " " else line[:characters] for line in lines]
    rows = (next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []) for line in lines)
    return [[cell.strip() for cell in row] for row in rows]


def read_rows(path: Path, delimiter: str, start: int, width: int, **options: Any) -> pd.DataFrame:
    """The rows from line `start` on that are not blank, numbered as a spreadsheet would show them."""
    with warnings.catch_warnings(action="ignore"):  # of mixed types and long rows, which become errors
        frame = pd.read_csv(
            path,
            encoding="utf-8-sig",
            sep=r"\s+" if delimiter == " " else delimiter,
            skiprows=start,
            names=range(width + 1),  # pandas cuts some long rows short, so a spare column catches them
            index_col=False,
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=True,
            skip_blank_lines=False,
            **options,
        ).dropna(how="all")
    frame.index += start + 1
    if (overlong := frame.pop(width).first_valid_index()) is not None:
        raise ValueError(f"row {overlong}: it has more values than the table's {width} columns")
    if frame.empty:
        raise ValueError("it has no rows of measurements")
    return frame
