"""Running groups of benchmarks, and showing their rows."""

import platform
from collections.abc import Sequence
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

import pandas as pd

from cds_experiments.bench import GROUPS
from cds_experiments.report.export import print_table, write_csv
from cds_gym._support.checks import one_of
from cds_gym._support.progress import track
from cds_gym._support.threads import thread_count

_FORMATS = {"value": ",.4g", "peak MB": ",.1f", "times as fast": ",.1f"}


def run_groups(groups: Sequence[str], quick: bool = False, csv: Path | None = None) -> pd.DataFrame:
    """Print each group's table as it finishes, and return all the rows."""
    for group in groups:
        one_of("each group", group, GROUPS)
    if csv and csv.exists():
        raise ValueError(f"{csv} exists; name a new file")
    print(f"{platform.machine()}, {thread_count()} threads, Python {platform.python_version()}")
    tables = []
    for group in dict.fromkeys(groups):
        module = import_module(f"{__package__}.{group}")
        table = pd.DataFrame([asdict(row) for row in track(module.cases(quick), group)])
        table = table.rename(columns={"peak_mb": "peak MB", "ratio": "times as fast"})
        print_table(table.replace("", None).dropna(axis=1, how="all"), str(module.__doc__), _FORMATS)
        tables.append(table.assign(group=group)[["group", *table.columns]])
        if csv:
            write_csv(pd.concat(tables), csv)
    return pd.concat(tables, ignore_index=True)
