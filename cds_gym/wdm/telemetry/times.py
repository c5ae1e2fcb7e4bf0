"""Dates in any one spelling as seconds, and uneven times as steps of an even clock."""

import re
import warnings

import numpy as np
import pandas as pd

from cds_gym.wdm.telemetry.cells import as_number, refuse, words
from cds_gym.wdm.telemetry.settings import DATE_ORDERS

_DATE = r"^(\d{1,4})[-/.年] ?(\d\d?)[-/.月] ?(\d{1,4})[.日]?(?:[T_, ]+(\d.*))?$"
_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)[T_ ]?(\d\d(?::?\d\d.*)?)?$"
_MONTH = r"(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_UNITS_S = {"s|sec|seconds?": 1.0, "min|minutes?": 60, "h|hours?": 3600, "d|days?": 86400}
_USUAL_STEPS_S = np.array([1, 5, 10, 15, 30, 60, 300, 600, 900, 1800, 3600, 6 * 3600, 86400])


def seconds(table: pd.DataFrame, columns: list[str], dates: str | None) -> np.ndarray:
    """Each row's time, from the earliest. A time with no zone counts as UTC."""
    cells = table[columns[0]]
    for column in columns:
        refuse(table[column], table[column].isna(), "")
    for column in columns[1:]:
        cells = cells.astype(str) + " " + table[column].astype(str)
    codes = pd.factorize(cells)[0]
    texts = cells.iloc[np.unique(codes, return_index=True)[1]].astype(str).rename(" and ".join(columns))
    found = _parse(texts, dates)
    return np.round(found - found.min(), 3)[codes]


def step_seconds(times: np.ndarray, lightpaths: np.ndarray) -> float:
    """The median time from a lightpath's reading to its next, as a round figure if one is near."""
    order = np.lexsort((times, lightpaths))
    waits = np.diff(times[order])[np.diff(lightpaths[order]) == 0]
    if not waits.any():
        raise ValueError("no lightpath has readings at two times: name its columns with `lightpath`")
    median = np.quantile(waits[waits > 0], 0.5, method="lower")
    usual = _USUAL_STEPS_S[np.abs(_USUAL_STEPS_S / median - 1).argmin()]
    return float(usual if abs(usual / median - 1) < 0.15 else median)


def _parse(texts: pd.Series, dates: str | None) -> np.ndarray:
    """The spelling is that of most cells, so that an error names an odd one."""
    if (parts := texts.str.extract(_COMPACT))[0].notna().all():
        return _numeric_dates(texts, parts, "year-first")
    if (parts := texts.str.extract(_DATE))[0].notna().mean() >= 0.5:
        refuse(texts, parts[0].isna(), "is not a date like the others")
        return _numeric_dates(texts, parts, dates)
    if np.isfinite(counts := np.array([as_number(text) for text in texts])).mean() >= 0.5:
        refuse(texts, ~np.isfinite(counts), "is not a number like the other times")
        return counts * _unit_seconds(texts, counts)
    found = _moments(texts)
    dated = texts.str.contains(_MONTH) & (found > 0)  # pandas would fill in today, or the year 1
    refuse(texts, ~dated, "is not a date and time: write it as 2024-03-31 14:00")
    return found


def _numeric_dates(texts: pd.Series, parts: pd.DataFrame, dates: str | None) -> np.ndarray:
    """An order of day, month and year must fit every date, and none other may."""
    clocks = (
        parts[3].fillna("00:00").str.replace(r"^(\d\d?)[.h](\d\d)(?:\.(\d\d))?\b", _with_colons, regex=True)
    )
    codes, spellings = pd.factorize(clocks.str.replace(",", "."))
    clock = _moments("1970-01-01 " + pd.Series(spellings))[codes]
    refuse(texts, np.isnan(clock), "has no time of day that can be read: write it as 14:00 or 14:00+01:00")
    if parts[0].str.len().eq(4).all():
        dates = "year-first"
    days = {name: _days(parts, order) for name, order in DATE_ORDERS.items() if dates in (None, name)}
    fitting = {name: found for name, found in days.items() if not np.isnan(found).any()}
    if not fitting:
        nearest = min(days, key=lambda name: np.isnan(days[name]).sum())
        refuse(texts, np.isnan(days[nearest]), f"is not a {nearest} date, as the others are")
    first, *others = fitting.values()
    for other in others:
        choices = " or ".join(map(repr, fitting))
        refuse(
            texts,
            first != other,
            f"is ambiguous, as day, month and year fit in several orders: set `dates` to {choices}",
        )
    return first + clock


def _days(parts: pd.DataFrame, order: str) -> np.ndarray:
    """In seconds, and NaN for a date that does not exist."""
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    year = year.where(year.str.len() != 2, "20" + year)
    return _moments(year + "-" + month + "-" + day, "%Y-%m-%d")


def _moments(texts: pd.Series, spelling: str = "mixed") -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # of unknown zones, which fail or are the same throughout
        moments = pd.to_datetime(texts, format=spelling, utc=True, errors="coerce")
    return (
        moments.dt.tz_localize(None).to_numpy("datetime64[ms]") - np.datetime64(0, "ms")
    ) / np.timedelta64(1, "s")


def _with_colons(match: re.Match[str]) -> str:
    return ":".join(filter(None, match.groups()))


def _unit_seconds(texts: pd.Series, counts: np.ndarray) -> float:
    """The unit in the column's name, or that of Unix times or a spreadsheet's days from 1982 to 2090."""
    for unit, length in _UNITS_S.items():
        if re.search(rf"\b({unit})$", words(str(texts.name))):
            return length
    for length in (1, 1e-3, 1e-6, 1e-9):
        if 4e8 < counts.min() * length <= counts.max() * length < 4e9:
            return length
    unknown = (counts < 30_000) | (counts > 70_000)
    refuse(texts, unknown, "is no date: for elapsed time, end the column's name in s, min, h or days")
    return 86400
