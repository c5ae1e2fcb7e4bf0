"""Columns of text files. Pandas reads them, once the delimiter, the header and the decimal mark are known."""

import re
from collections.abc import Callable
from pathlib import Path
from statistics import mode

import numpy as np

from cds_gym._support.text_tables import DELIMITERS, HEADER_ROWS, Table, cut, first_lines, read_rows
from cds_gym.ngnle.recordings.column import Column

_NUMBER = re.compile(r"(?i)nan|\(?[-+−]?[.,]?\d([\d.,]*\d)?\.?(e[-+]?\d+)?( ?[-+−][-+−\d.,e ]+)?[ij]?\)?")
# One column with decimal commas, which "1,05", "-0,5" or a lone "1" tells from two of whole numbers.
_ONE_COLUMN = re.compile(r"(?is)(?=.*(,0\d|-0,|\n-?\d+\n))([-+−]?\d+(,\d+)?(e[-+]?\d+)? *\n+)+")


def read_text(path: Path, is_known: Callable[[str], bool], decimal: str | None) -> list[Column]:
    """The file's columns, without blank rows. A row with two known names is the header, wherever it is."""
    lines = first_lines(path)
    delimiters = ";" if _ONE_COLUMN.fullmatch("".join(lines[len(lines) // 2 : -1])) else DELIMITERS
    tables = {delimiter: cut(lines, delimiter, 2000) for delimiter in delimiters}
    delimiter = max(tables, key=lambda d: _merit(tables[d], is_known, d))
    rows = tables[delimiter]
    known = [[i for i, name in enumerate(row) if is_known(name)] for row in rows[:HEADER_ROWS]]
    header = max(range(len(known)), key=lambda row: min(len(known[row]), 3))
    used = known[header] if len(known[header]) > 1 else []
    names, start = (rows[header], header + 1) if used else _unknown_header(rows)
    decimal = decimal or _decimal_mark(rows, start, used, delimiter)
    if not names and len(lines) < len(rows[start]):  # each line is a vector
        vectors = [np.array(list(filter(None, row)), object) for row in cut(lines, delimiter)[start:]]
        return [Column(str(path), "", f"[{i}]", cells, None, decimal) for i, cells in enumerate(vectors)]
    frame = read_rows(path, delimiter, start, len(names or rows[start]), decimal=decimal)
    kept = {i: (name, name) for i, name in enumerate(names) if name}
    kept = kept or {i: ("", f"[{i}]") for i in frame if frame[i].count()}
    return [Column(str(path), *kept[i], frame[i].to_numpy(), frame.index, decimal) for i in kept]


def _merit(rows: Table, is_known: Callable[[str], bool], delimiter: str) -> tuple[int, bool, int]:
    """The right delimiter shows known names, and numbers. A title may show names too, between spaces."""
    numbers = sum(map(len, _number_places(rows[-HEADER_ROWS:])))
    names = min(max(sum(map(is_known, row)) for row in rows[:HEADER_ROWS]), 3)
    return (names, delimiter != " ", numbers) if names > 1 and numbers else (0, False, numbers)


def _number_places(rows: Table) -> list[tuple[int, ...]]:
    return [tuple(i for i, cell in enumerate(row) if _NUMBER.fullmatch(cell)) for row in rows]


def _unknown_header(rows: Table) -> tuple[list[str], int]:
    """The names, if any, above the first row that has its numbers where most rows do; and that row."""
    places = _number_places(rows)
    start = places.index(mode([numbers for numbers in places[::-1] if numbers] or [()]))
    first, above = rows[start], next(filter(any, rows[:start][::-1]), [])
    if first == list(map(str, range(len(first)))) and ["0"] not in (row[:1] for row in rows[start + 1 :]):
        return [], start + 1  # the names that pandas gives
    return above if len(above) == len(first) else [], start


def _decimal_mark(rows: Table, start: int, used: list[int], delimiter: str) -> str:
    """The mark of the first number that leaves no doubt. "1,234" could be either, so it decides nothing."""
    doubt = None
    for number, row in enumerate(rows[start:], start + 1):
        for cell in (cell for i, cell in enumerate(row) if i in used or not used):
            if _NUMBER.fullmatch(cell) and (mark := re.sub("[^.,]", "", cell)[-1:]):
                if mark + delimiter == ".," or not re.fullmatch(r"[+-]?[1-9]\d{0,2}([.,]\d{3})+", cell):
                    return mark
                doubt = doubt or f"row {number}: the {mark!r} in {cell!r} could mark decimals or thousands"
    if doubt:
        raise ValueError(f"{doubt}: remove thousands separators, or give the mark as `decimal`")
    return "."
