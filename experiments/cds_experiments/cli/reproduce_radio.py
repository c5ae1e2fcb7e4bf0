"""`cds-gym reproduce radio`."""

from pathlib import Path
from typing import Annotated

import typer


def radio(
    out: Annotated[
        Path | None, typer.Option(help="Folder for the report. Default: new, under runs/.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="20 runs of each setting in place of 100.")] = False,
    budgets: Annotated[
        bool, typer.Option("--budgets", help="Also repeat the search that set the defaults of ga and cbr-ga.")
    ] = False,
) -> None:
    """The case-based genetic radio engine and its Taguchi study, beside all 81 settings."""
    from cds_experiments.reproduce.radio.report import reproduce
    from cds_experiments.runner.folder import fresh_folder

    report, findings = reproduce(out or fresh_folder("radio"), quick, budgets)
    print(*findings, f"Report: {report}", sep="\n")
