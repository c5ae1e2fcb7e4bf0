"""Which files a recording is in, and which of their columns hold what."""

import csv
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cds_gym._support.checks import from_fields, number, one_of, whole
from cds_gym.ngnle.recordings.array_files import check_size, read_arrays
from cds_gym.ngnle.recordings.column import Column
from cds_gym.ngnle.recordings.text_files import read_text
from cds_gym.perception.samples import MAX_SAMPLES_PER_SYMBOL

MIN_FRAME_ROWS = 9  # the highest focus level looks four rows back and four ahead
MIN_SERIES = 31  # a shorter variable is a setting or a legend
TEXT, ARRAYS = (".csv", ".tsv", ".txt", ".dat"), (".npy", ".npz", ".mat")
_FILE = re.compile(rf"(?i)(.+?(?:{'|'.join(map(re.escape, TEXT + ARRAYS))}))(?::(.*))?")
# Names are in the form that `_plain` gives. Those of labs are looked for where the usual ones are absent.
_USUAL = {
    "rate": r"rate( ?[(\[].*| \w*(bps|bd|baud|hz))?",
    "situation": r"(true )?situations?|sent|labels?",
    "observed": r"(observed|observations?|received|values?)([ \d(\[].*)?",
}
_OF_LABS = {"situation": r"(.* )?(tx|sent|transmitted).*", "observed": r"(.* )?(rx|received).*"}
_I_OR_Q = re.compile(r"(\b|x)(i|q|re|im|real|imag)\b")
_OBJECTS = " (objects cannot be read, such as MATLAB's tables and strings: save plain arrays)"


@dataclass(frozen=True)
class Recording:
    """Where to find the rate, the true situations (what was sent) and the observations (what was received).

    Args:
        path: A text, NumPy or MATLAB file.
        rate: The rate, or the name of its column if that is not `rate`.
        situation: A column's name or "FILE[:NAME]"; two of them for I and Q.
        observed: Likewise, one or several. When they are given, other columns are ignored.
        decimal: The decimal mark of a text file, "." or ",". By default, that of its first rows.
        frame_rows: The rows in each burst, if the recording is not one continuous stream.
        samples_per_symbol: By default, the number at which the situations show in the observations.
    """

    path: str | os.PathLike[str] | None = None
    rate: str | float | None = None
    situation: Any = ()
    observed: Any = ()
    decimal: str | None = None
    frame_rows: int | None = None
    samples_per_symbol: int | None = None

    def __post_init__(self) -> None:
        for role in ("situation", "observed"):
            given = getattr(self, role) or ()
            names = given if isinstance(given, list | tuple) else [given]
            if not all(isinstance(name, str | os.PathLike) and _plain(str(name)) for name in names):
                raise ValueError(f"the recording's situation and observed must be names, not {given!r}")
            object.__setattr__(self, role, tuple(map(str, names)))
        if not all(isinstance(file, str | os.PathLike) for file in self.files):
            raise ValueError(f"the recording's path must be a file's name, not {self.path!r}")
        if not isinstance(self.rate, str | None):
            number("the recording's rate", self.rate, 1e-9)
        one_of("the recording's decimal", self.decimal, (None, ".", ","))
        if self.frame_rows is not None:
            whole("the recording's frame_rows", self.frame_rows, MIN_FRAME_ROWS, 4096)
        if self.samples_per_symbol is not None:
            whole("samples_per_symbol", self.samples_per_symbol, 1, MAX_SAMPLES_PER_SYMBOL)

    @classmethod
    def of(cls, value: Any) -> "Recording":
        """Take a path, a `Recording`, or a dict of its fields, which may also say `sent` and `received`."""
        if not isinstance(value, Mapping):
            return value if isinstance(value, cls) else cls(value)
        fields = {{"sent": "situation", "received": "observed"}.get(key, key): v for key, v in value.items()}
        if len(fields) < len(value):
            raise ValueError("give one of sent and situation, and one of received and observed")
        return from_fields(cls, "recording", fields)

    @property
    def files(self) -> list[Any]:
        """Every file to read."""
        return list(dict.fromkeys(file for role in _OF_LABS for file, _ in self._places(role)))

    def columns(self) -> tuple[Column | None, list[Column], list[Column]]:
        """Read the files. Give the rate's column, if any, then those of situations and observations."""
        files = {file: self._read(Path(file).expanduser()) for file in self.files}
        rate = self._rate(every := [column for columns in files.values() for column in columns])
        sent, received = (
            [column for file, name in self._places(role) for column in _find(role, name, files[file], rate)]
            for role in _OF_LABS
        )
        if set(sent) & set(received):  # what was sent has the fewest distinct values
            sent = [column for column in sent if column.distinct == min(c.distinct for c in sent)]
        if not (received := [column for column in received if column not in (rate, *sent)]):
            raise ValueError(f"{sent[0].file}: {_listed(sent)} is used twice, as sent and as received")
        self._require_one("situation", sent)
        self._require_one("observed", received)
        for column in () if self.observed else (c for c in every if c not in (rate, *sent, *received)):
            if rate and rate.rows is not None:
                raise _unclear(every, f"unknown column {column.name!r}", "observed")
            in_step = len(column.values) == len(sent[0].values)
            if not rate and self.rate is None and in_step and _is_stepped(column.values):
                raise _unclear(every, f"no column is named 'rate' ({column.name!r} could be it)", "rate")
        return rate, sent, received if self.observed else sorted(received, key=lambda c: _plain(c.variable))

    def _places(self, role: str) -> list[tuple[Any, str | None]]:
        """The file of each of a role's columns, and its name if that was given."""
        return [split_place(at) or (self.path, at) for at in getattr(self, role)] or [(self.path, None)]

    def _read(self, path: Path) -> list[Column]:
        given = [name for role in _OF_LABS for _, name in self._places(role) if name] + [str(self.rate)]
        known = re.compile("|".join([*_USUAL.values(), *(re.escape(_plain(name)) for name in given)]))
        try:
            if path.suffix.lower() not in TEXT + ARRAYS:
                raise ValueError(f"a recording's name must end in one of {', '.join(TEXT + ARRAYS)}")
            check_size(path.stat().st_size)
            if path.suffix.lower() in ARRAYS:
                return read_arrays(path)
            return read_text(path, lambda name: bool(known.fullmatch(_plain(name))), self.decimal)
        except UnicodeError as error:
            raise ValueError(f"{path}: it is not UTF-8 text: save it as 'CSV UTF-8'") from error
        except (ValueError, csv.Error) as error:
            raise ValueError(f"{path}: {' '.join(str(error).split())}") from error

    def _rate(self, columns: list[Column]) -> Column | None:
        if isinstance(self.rate, str):
            return _find("rate", self.rate, columns, None)[0]
        found = _named(columns, _USUAL["rate"])
        found = [column for column in found if len(column.values) >= MIN_SERIES] or found
        if len(found) > len({column.file for column in found}):
            raise _unclear(found, "several columns could be 'rate'", "rate")
        return found[0] if found else None

    def _require_one(self, role: str, columns: list[Column]) -> None:
        """Several variables serve only if they were asked for, are I and Q, or are all named `observed`."""
        names = [_plain(column.name) for column in columns]
        asked = len({(column.file, column.variable) for column in columns}) <= len(self._places(role))
        pair = len(names) == 2 and all(map(_I_OR_Q.search, names))
        vector = role == "observed" and _named(columns, _USUAL[role]) == columns
        alike = len({(column.file, _plain(column.name)) for column in columns}) < len(columns)
        if alike or not (asked or pair or vector) or (role == "situation" and len(columns) > 2):
            raise _unclear(columns, f"several columns could be {role!r}", role)


def split_place(place: str) -> tuple[str, str | None] | None:
    """The parts of "FILE[:NAME]", or None if it names no file."""
    return (match[1], match[2]) if (match := _FILE.fullmatch(place)) else None


def _find(role: str, name: str | None, columns: list[Column], rate: Column | None) -> list[Column]:
    """The columns of one file that may be meant."""
    series = [column for column in columns if len(column.values) >= MIN_SERIES or role == "rate"] or columns
    found = _named(series, rf"{re.escape(_plain(name))}|.*\[{re.escape(name)}\]" if name else _USUAL[role])
    # Aligning a capture checks that its columns belong together. A table of several rates has no such check.
    if not found and not name and (rate is None or (rate.values == rate.values[0]).all()):
        signals = [column for column in series if column is not rate and _is_signal(column.values)]
        found = _named(signals, _OF_LABS[role]) or signals
    if not found:
        raise _unclear(columns, f"no column is named {name or role!r}", role)
    return found


def _named(columns: list[Column], pattern: str) -> list[Column]:
    """The columns or variables that have such a name, or else the fields of structs that have."""
    found = [c for c in columns if any(re.fullmatch(pattern, _plain(name)) for name in (c.name, c.variable))]
    fields = [c for c in columns if c.rows is None and "." in c.variable]
    return found or [c for c in fields if re.fullmatch(pattern, _plain(c.variable.rpartition(".")[2]))]


def _is_signal(values: np.ndarray) -> bool:
    """Settings are short or seldom change, and times and row numbers only rise."""
    rising = values.dtype.kind in "biuf" and (values[1:] >= values[:-1]).all()
    return len(values) > 100 and not rising and not _is_stepped(values)


def _is_stepped(values: np.ndarray) -> bool:
    return 0 < int(np.count_nonzero(values[1:] != values[:-1])) < len(values) / 500


def _plain(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").split())


def _listed(columns: list[Column]) -> str:
    return ", ".join(repr(column.name) for column in columns[:20])


def _unclear(columns: list[Column], problem: str, role: str) -> ValueError:
    hint = _OBJECTS if problem.startswith("no") and columns[0].rows is None else ""
    return ValueError(
        f"{columns[0].file}: {problem} among {_listed(columns)}{hint}: name what to use, as in FILE:NAME or "
        f"recording={{'path': ..., '{role}': NAME}}"
    )
