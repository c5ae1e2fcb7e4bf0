"""`cds-gym reproduce learning`."""

from pathlib import Path
from typing import Annotated

import typer


def learning(
    out: Annotated[
        Path | None, typer.Option(help="Folder for the report. Default: new, under runs/.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Fewer seeds, portfolios and tests.")] = False,
    aslib: Annotated[
        Path | None, typer.Option(help="Also cross-validate on this ASlib scenario, or folder of scenarios.")
    ] = None,
    table: Annotated[
        Path | None, typer.Option(help="A table from `cds-gym calibrate`. Default: the shipped one.")
    ] = None,
) -> None:
    """Cognitive learning against meta-learning: self-learning, changes, and wrong labels."""
    from cds_experiments.reproduce.learning.run import reproduce

    report, findings = reproduce(out, quick, aslib, table)
    print(*findings, f"Report: {report}", sep="\n")
