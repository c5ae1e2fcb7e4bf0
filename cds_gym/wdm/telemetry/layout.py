"""Which columns hold the times, the lightpaths and the readings.

A long table names the lightpath in each row. A wide one has a column for each lightpath.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cds_gym.wdm.telemetry.cells import as_number, distinct, refuse, relabelled, words
from cds_gym.wdm.telemetry.settings import QUANTITIES, Settings, as_texts

TIME = re.compile(
    r"((collect(ion)?|sample|start|end|event|poll|record|measurement|period|local|utc|unix|epoch|elapsed) ?)*"
    r"(date ?time|time ?stamp|time|date|ts|t|epoch|seconds?|minutes?|hours?|days?)"
    r"( (utc|gmt|local|iso|unix|epoch|ms|s|sec|seconds|min|minutes|h|hours|d|days))*"
)
_LIGHTPATH = [  # in the order in which they make up its name, whatever that of the columns
    re.compile(rf"({word})( ?(name|id|no|number|index))?")
    for word in (
        *("light ?path|lp|path|circuit|service|connection", "site", "device|node|ne|host", "shelf", "slot"),
        *("card", "receiver|transceiver|transponder", "port|logical|interface|resource|object|name", "link"),
        *("channel|ch|och", "wavelength|(cent(er|re) )?frequency", "side|direction"),
    )
]
_VALUE = re.compile(r"((pm|metric|counter) )?(value|reading)")
_ITEM = re.compile(r"(pm )?(item|metric|parameter|counter|kpi|measurement|quantity|variable|field)( name)?")
_STATISTIC = re.compile(r"(stats?|statistics?|aggregation)( type)?")
_LEVELS = (
    r"avg|average|mean|median|min|minimum|max|maximum|inst|instant|instantaneous|current|last|worst|best"
)
_NO_LEVELS = r"post|postfec|std|stdev|stddev|deviation|threshold|limit|margin|required|target|count"
_NAMES = {
    "osnr_db": r"g?osnr",
    "snr_db": r"[eg]?snr",
    "ber": r"(pre ?fec ?)?ber|(pre ?fec )?(bit )?error rat(e|io)",
    "q_linear": r"q ?(factor|value)? lin(ear)?",
    "q_db": r"q2?( ?(factor|value))?",
}


class Layout(NamedTuple):
    """The rows to read, and the lightpath of each reading, as a place in `names`."""

    rows: pd.DataFrame
    quantity: str
    values: dict[str, int]  # each column of readings, with its lightpath in a wide table
    names: tuple[str, ...]
    lightpaths: np.ndarray | None  # of each row, in a long table
    statistics: np.ndarray  # rows of one lightpath and time may differ in this


def quantity_in(name: str) -> str | None:
    """What a column's name, or an item's, says that it measures."""
    if not re.search(rf"\b({_NO_LEVELS})\b", plain := words(name)):
        return next((key for key, word in _NAMES.items() if re.search(rf"\b({word})\b", plain)), None)
    return None


def find(table: pd.DataFrame, names: Iterable[str]) -> list[str]:
    """The columns that a user named, in any letter case."""
    columns = {words(column): column for column in table} | {column: column for column in table}
    for name in names:
        if name not in columns and words(name) not in columns:
            raise ValueError(f"it has no column {name!r}; it has {_listed(table)}")
    return [columns.get(name) or columns[words(name)] for name in names]


def time_columns(table: pd.DataFrame, settings: Settings) -> list[str]:
    """One column, or a date and the time of day."""
    known = {words(name): name for name in _matching(table, TIME)}
    if settings.time:
        return find(table, settings.time)
    if known.keys() >= {"date", "time"}:
        return [known["date"], known["time"]]
    if len(known) > 1 and not all(re.search("start|end", name) for name in known):
        raise ValueError(f"the time could be in {_listed(known.values())}: name the column with `time`")
    return list(known.values())[:1]


def lay_out(table: pd.DataFrame, times: list[str], settings: Settings) -> Layout:
    """Find the readings. What the settings name is taken as it is."""
    for column, wanted in zip(find(table, settings.where), settings.where.values(), strict=True):
        table = table[_rows_with(table[column], as_texts(wanted))]
    free = [name for name in table if name not in times and not TIME.fullmatch(words(name))]
    keys, quantity = find(table, settings.lightpath), settings.quantity
    items, kinds = _matching(free, _ITEM)[:1], _matching(free, _STATISTIC)
    if items and (named := _preferred(distinct(table[items[0]]), quantity)):
        table, quantity = table[table[items[0]].isin(named)], quantity or quantity_in(named[0])
    for kind in kinds:
        known = [text for text in distinct(table[kind]) if re.fullmatch(_LEVELS, words(text))]
        if kind not in find(table, settings.where):
            refuse(table[kind], ~table[kind].isin(known), "is no known statistic: choose rows with `where`")
    free = [name for name in free if name not in (*items, *kinds, *keys)]
    values = find(table, settings.value) or _matching(free, _VALUE) or _preferred(free, quantity)
    others = [name for name in free if name not in values and table[name].notna().any()]
    keys = keys or [name for pattern in _LIGHTPATH for name in _matching(others, pattern)]
    if not keys and table.duplicated(times + items + kinds).mean() > 0.25:
        keys = [name for name in others if not _is_numeric(table[name])]
    if not keys and not settings.value:
        values = _wide_columns(table, values, others)
    if not values:
        raise ValueError(f"none of {_listed(free)} is an SNR, a Q or an error rate: name it with `value`")
    if (quantity := quantity or quantity_in(values[0])) is None:
        raise ValueError(
            f"nothing says what {values[0]!r} holds: give `quantity`, one of {_listed(QUANTITIES)}"
        )
    table = table.dropna(subset=values, how="all")
    if table.empty:
        raise ValueError(f"it has no readings in {_listed(values)}")
    statistics = _numbered(table, items + kinds)[0] if items + kinds else np.zeros(len(table), int)
    if keys:
        if len(set(map(_subject, values))) > 1:
            raise ValueError(f"the readings could be in {_listed(values)}: name one column with `value`")
        lightpaths, names = _numbered(table, keys)
        return Layout(table, quantity, dict.fromkeys(values, 0), names, lightpaths, statistics)
    subjects = {column: _subject(column) for column in values if table[column].notna().any()}
    order = {subject: at for at, subject in enumerate(sorted(set(subjects.values())))}
    names = tuple(subject or "lightpath" for subject in order)
    return Layout(
        table, quantity, {key: order[name] for key, name in subjects.items()}, names, None, statistics
    )


def _wide_columns(table: pd.DataFrame, named: list[str], others: list[str]) -> list[str]:
    """All columns if none names a quantity, and else those that do."""
    unnamed = [name for name in others if not quantity_in(name) and words(name) not in ("id", "index", "row")]
    if not named:
        return unnamed
    # "BER-MUC" may be a lightpath from Berlin, beside "FRA-MUC".
    subjects = [subject for subject in map(_subject, named) if subject]
    loose = [name for name in unnamed if not any(words(name).startswith(f"{each} ") for each in subjects)]
    if subjects and (loose := [name for name in loose if _is_numeric(table[name])]):
        raise ValueError(f"{loose[0]!r} may be a lightpath, as {named[0]!r} is: list them with `value`")
    return named


def _numbered(table: pd.DataFrame, keys: Sequence[str]) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's place among the sorted combinations of the keys, less the keys that tell no more apart."""
    codes, names = np.zeros(len(table), np.int64), [""]
    for key in keys:
        cells = relabelled(table[key], str.casefold)
        if cells.isna().all():
            continue
        texts = np.array([*cells.cat.categories, ""], object)
        finer, pairs = pd.factorize(codes * len(texts) + cells.cat.codes.to_numpy(np.int64) % len(texts))
        if len(pairs) > len(names) or names == [""]:
            refuse(table[key], cells.isna(), "")
            spelt = table[key].iloc[np.unique(finer, return_index=True)[1]]
            names = [
                f"{names[at]} {text}".strip() for at, text in zip(pairs // len(texts), spelt, strict=True)
            ]
            codes = finer
    order = np.argsort([name.casefold() for name in names])
    return np.argsort(order)[codes], tuple(names[at] for at in order)


def _preferred(names: Iterable[str], quantity: str | None) -> list[str]:
    """The names of `quantity`, or of the quantity that is nearest to an SNR."""
    kinds = {name: quantity_in(name) for name in names}
    best = quantity or next((each for each in QUANTITIES if each in kinds.values()), "")
    return [name for name, kind in kinds.items() if kind and (kind == best or kind[0] == best[0] == "q")]


def _subject(column: str) -> str:
    """What a column's name says beside its quantity and statistic, such as 'lp 3' in 'LP 3 max SNR (dB)'."""
    if not quantity_in(column) and not _VALUE.match(words(column)):
        return column
    return " ".join(
        re.sub(rf"\b({'|'.join(_NAMES.values())}|{_LEVELS}|db|value)\b", "", words(column)).split()
    )


def _rows_with(cells: pd.Series, wanted: Sequence[str]) -> pd.Series:
    folded = relabelled(cells, str.casefold)
    for text in wanted:
        if not (folded == text.casefold()).any():
            raise ValueError(f"no row has {text!r} in {cells.name!r}, which has {_listed(distinct(cells))}")
    return folded.isin([text.casefold() for text in wanted])


def _is_numeric(cells: pd.Series) -> bool:
    return not np.isnan(as_number(distinct(cells)[0]))


def _matching(names: Iterable[str], pattern: re.Pattern[str]) -> list[str]:
    return [name for name in names if pattern.fullmatch(words(name))]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names))[:300]
