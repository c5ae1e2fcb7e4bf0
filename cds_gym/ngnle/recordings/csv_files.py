"""Recordings in CSV files, as instruments, scripts and spreadsheets write them."""

import csv
import re
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pandas as pd

from cds_gym.ngnle.recordings.recording import Columns, Recording
from cds_gym.ngnle.recordings.rows import CHUNK_ROWS, Chunk

ENCODING = "utf-8-sig"
DELIMITERS = ",;\t| "
HEADER_ROWS, FIRST_ROWS = 200, 2000  # searched for the header, and for the decimal mark
_FIRST_CHARACTERS = 2**20


def read_csv(path: Path, recording: Recording) -> Iterator[Chunk]:
    """The rows below the header, numbered as a spreadsheet would show them. Blank rows are left out."""
    try:
        with path.open(encoding=ENCODING) as file:
            # NumPy's savetxt puts '#' before a header, and MATLAB's users '%'.
            lines = [line.lstrip("#%") for line in file.read(_FIRST_CHARACTERS).split("\n")]
        delimiter, rows, header = _find_header(lines, recording)
        names = [name.strip() for name in rows[header]]
        try:
            columns = recording.columns(names)
        except ValueError as error:
            raise ValueError(f"row {header + 1}: {error}") from error
        decimal = recording.decimal or _decimal_mark(rows, header, columns, delimiter)
        for frame in _frames(path, delimiter, decimal, header, len(names), columns):
            rate, situation, *observed = (
                frame[i].rename(names[i]) for i in (*columns[:2], *columns.observed)
            )
            yield Chunk(rate, situation, observed, decimal)
    except UnicodeDecodeError as error:
        raise ValueError("it is not UTF-8 text: save it as 'CSV UTF-8'") from error
    except (csv.Error, pd.errors.ParserError) as error:
        raise ValueError(f"it is not a well-formed table: {str(error).strip()}") from error


def _find_header(lines: list[str], recording: Recording) -> tuple[str, list[list[str]], int]:
    """The delimiter, the first rows as it cuts them, and the row that names the most of the columns."""
    if not any(map(str.strip, lines)):
        raise ValueError("it is empty")
    tables = {
        delimiter: list(islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), FIRST_ROWS))
        for delimiter in DELIMITERS
    }

    def merit(delimiter: str, row: int) -> tuple[int, bool, bool, int]:
        names = tables[delimiter][row]
        roles = recording.roles_among(names)
        # A title may use the same words, but only with spaces between them.
        return roles, len(names) > 1, delimiter != " ", -row

    delimiter, header = max(
        (
            (delimiter, row)
            for delimiter, rows in tables.items()
            for row in range(min(len(rows), HEADER_ROWS))
        ),
        key=lambda candidate: merit(*candidate),
    )
    return delimiter, tables[delimiter], header


def _decimal_mark(rows: list[list[str]], header: int, columns: Columns, delimiter: str) -> str:
    """The mark of the first number that leaves no doubt. "1,234" could be either, so it decides nothing."""
    doubtful = None
    for number, row in enumerate(rows[header + 1 :], header + 2):
        for cell in (row[i].strip() for i in (*columns.observed, columns.rate) if i < len(row)):
            if mark := re.search(r"[.,](?=\d*([^.,\d]|$))", cell):
                if not re.fullmatch(r"[+-]?[1-9]\d{0,2}([.,]\d{3})+", cell) or (mark[0], delimiter) == (
                    ".",
                    ",",
                ):
                    return mark[0]
                doubtful = doubtful or f"row {number}: the {mark[0]!r} in {cell!r}"
    if doubtful:
        raise ValueError(
            f"{doubtful} could mark decimals or thousands: remove thousands separators, or give the mark, "
            "as in recording={'path': ..., 'decimal': ','}"
        )
    return "."


def _frames(
    path: Path, delimiter: str, decimal: str, header: int, width: int, columns: Columns
) -> Iterator[pd.DataFrame]:
    # Pandas cuts some overlong rows short without a word, so a spare column catches what they hold.
    reader = pd.read_csv(
        path,
        encoding=ENCODING,
        sep=r"\s+" if delimiter == " " else delimiter,
        decimal=decimal,
        skiprows=header + 1,
        names=range(width + 1),
        index_col=False,
        dtype={columns.rate: "category", columns.situation: "category"},
        keep_default_na=False,
        na_values=[""],
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
        chunksize=CHUNK_ROWS,
    )
    with reader, warnings.catch_warnings(action="ignore", category=pd.errors.ParserWarning):
        for frame in reader:
            frame.index += header + 2
            if (overlong := frame[width].first_valid_index()) is not None:
                raise ValueError(f"row {overlong}: it has more values than the header's {width} columns")
            yield frame.dropna(how="all")
