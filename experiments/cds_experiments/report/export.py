"""One data frame as CSV, LaTeX and a terminal table. Cells hold text, numbers or `Interval`s."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cds_experiments.analysis import Interval
from cds_gym._support.storage import atomic

Formats = Mapping[str, str] | None  # column name to format specification, such as ".3f"

# What pandas leaves unescaped. After a row's end, LaTeX would read a bracket or a star as an option.
_LATEX = {"|": r"\textbar{}", "<": "$<$", ">": "$>$", "[": "{[}", "*": "{*}", "−": "$-$", "→": r"$\to$"}
_LATEX |= {"≤": r"$\leq$", "≥": r"$\geq$", "≈": r"$\approx$"}


def cell_text(value: Any, spec: str | None = None) -> str:
    """A cell as people read it. A missing value is empty."""
    number = value.estimate if isinstance(value, Interval) else value
    if number is None or number is pd.NA or (isinstance(number, Real) and math.isnan(number)):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(number, Real):
        return str(value)
    whole = isinstance(number, Integral) or abs(float(number)) >= 1000
    return format(value, spec or (",.0f" if whole else ".3g"))


def text_rows(frame: pd.DataFrame, formats: Formats = None) -> list[list[str]]:
    """Every cell's text, row by row."""
    specs = [(formats or {}).get(column) for column in frame.columns]
    return [list(map(cell_text, row, specs)) for row in frame.itertuples(index=False)]


def numeric_columns(frame: pd.DataFrame) -> list[bool]:
    """For each column, whether it holds no text, and so is aligned to the right."""
    return [not any(isinstance(value, str) for value in values) for _, values in frame.items()]


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write at full precision. An `Interval` takes three columns, and no text can become a formula."""
    columns: dict[str, Any] = {}
    for name, values in frame.items():
        title = _inert(str(name))
        if pd.api.types.is_numeric_dtype(values):
            columns[title] = values.array
            continue
        columns[title] = [cell.estimate if isinstance(cell, Interval) else _inert(cell) for cell in values]
        if any(isinstance(cell, Interval) for cell in values):
            for end in ("low", "high"):
                columns[f"{title} {end}"] = [getattr(cell, end, None) for cell in values]
    with atomic(path) as draft:
        pd.DataFrame(columns).to_csv(draft, index=False)


def _inert(cell: Any) -> Any:
    """Spreadsheets run a cell that starts with one of these signs, unless an apostrophe comes first."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


def write_latex(frame: pd.DataFrame, path: str | Path, formats: Formats = None) -> None:
    """Write a booktabs `tabular`."""
    cells = pd.DataFrame(text_rows(frame, formats), columns=frame.columns.map(str))
    alignment = "".join("r" if numeric else "l" for numeric in numeric_columns(frame))
    text = cells.to_latex(index=False, escape=True, column_format=alignment)
    with atomic(path) as draft:
        draft.write_text(text.translate(str.maketrans(_LATEX)), encoding="utf-8")


def print_table(frame: pd.DataFrame, title: str = "", formats: Formats = None) -> None:
    """Print to standard output. Sent to a file or a pipe, each row stays on one line."""
    table = Table(title=Text(title, "bold") if title else None, title_justify="left", box=box.SIMPLE_HEAD)
    for name, numeric in zip(frame.columns, numeric_columns(frame), strict=True):
        table.add_column(Text(str(name)), justify="right" if numeric else "left", overflow="fold")
    for row in text_rows(frame, formats):
        table.add_row(*map(Text, row))
    console = Console()
    if not console.is_terminal:
        console.width = 240
    console.print(table)
