"""`cds-gym reproduce fiber`."""

from pathlib import Path
from typing import Annotated

import typer


def fiber(
    out: Annotated[
        Path | None, typer.Option(help="Folder for the report; an unfinished run resumes. Default: new.")
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="A fortieth of the paper's frames: too few for the grid.")
    ] = False,
) -> None:
    """Algorithm 1 on the paper's fibre link by real propagation, with each claim beside our figure."""
    from cds_experiments.report.export import print_table
    from cds_experiments.reproduce.fiber.report import reproduce
    from cds_experiments.reproduce.fiber.study import FULL, QUICK
    from cds_experiments.runner.folder import fresh_folder

    report, claims = reproduce(out or fresh_folder("fiber"), QUICK if quick else FULL)
    print_table(claims, "The paper's claims, and what this link gives (95% intervals)")
    print(f"Report: {report}")
