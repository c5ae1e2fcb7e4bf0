"""The two kinds of file in an ASlib scenario. Every error names its file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import arff
import pandas as pd
import yaml


def names(value: Any) -> list[str]:
    """A description's list, which may also be written as one bare name or left empty."""
    items = value if isinstance(value, list | dict) else [value]
    return [str(item) for item in items if item not in (None, "", "null", "~", "?")]


def read_description(path: Path) -> dict[str, Any]:
    """The YAML mapping with every value as text, so that a feature named `on` or `1` keeps its name."""
    try:
        description = yaml.load(path.read_bytes(), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(description, dict):
        raise ValueError(f"{path} must be a YAML mapping, with keys such as performance_measures")
    return description


def read_arff(path: Path, keys: Sequence[str], values: Sequence[str] = ()) -> pd.DataFrame:
    """An ARFF table that has the columns `keys` and `values`, and a row at most for each set of keys."""
    try:
        content = arff.loads(path.read_text(encoding="utf-8-sig").expandtabs(1))
    except arff.ArffException as error:
        cause = " ".join(error.message.replace("%d", str(error.line)).split())
        raise ValueError(f"{path} is not valid ARFF: {cause:.200}") from error
    except (ValueError, IndexError, OverflowError) as error:
        raise ValueError(f"{path} is not valid ARFF in UTF-8: {error}") from error
    kinds = dict(content["attributes"])
    frame = pd.DataFrame(content["data"], columns=list(kinds))
    frame = frame.astype(
        {name: float for name, kind in kinds.items() if kind in ("NUMERIC", "REAL", "INTEGER")}
    )
    if absent := [name for name in (*keys, *values) if name not in kinds]:
        raise ValueError(f"{path} has no attribute {absent[0]!r}")
    if frame.empty:
        raise ValueError(f"{path} has no data")
    if (blank := frame[list(keys)].isna().any()).any():
        raise ValueError(f"{path} has a row with no {blank.idxmax()}")
    if (twice := frame.duplicated(list(keys))).any():
        raise ValueError(f"{path} has two rows for {frame.loc[twice, list(keys)].iloc[0].to_dict()}")
    for key in {"instance_id", "algorithm"} & set(keys):  # some files declare these as numbers
        frame[key] = frame[key].map(lambda name: name if isinstance(name, str) else f"{name:.15g}")
    return frame


def numbers(path: Path, frame: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """The `columns` of a file's table, which must be numeric."""
    if text := [name for name in columns if frame[name].dtype != float]:
        raise ValueError(f"{path} must declare {text[0]!r} as NUMERIC")
    return frame[list(columns)]


def for_instances(path: Path, frame: pd.DataFrame, instances: pd.Index) -> pd.DataFrame:
    """A table indexed by instance, put in the order of `instances`, which it must match."""
    if len(absent := instances.difference(frame.index)):
        raise ValueError(f"{path} has no row for the instance {absent[0]!r}")
    if len(extra := frame.index.difference(instances)):
        raise ValueError(f"{path} has the instance {extra[0]!r}, which algorithm_runs.arff lacks")
    return frame.loc[instances]
