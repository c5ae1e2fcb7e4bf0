"""`cds-gym reproduce scann`."""

from pathlib import Path
from typing import Annotated

import typer


def scann(
    out: Annotated[
        Path | None, typer.Option(help="Folder for the report. Default: new, under runs/.")
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Small training sets, and one short run an agent.")
    ] = False,
) -> None:
    """SCANN's growing Voronoi cells beside the grid, and its agent beside cds, ppo and dqn."""
    from cds_experiments.reproduce.scann.report import FULL, QUICK, reproduce
    from cds_experiments.runner.folder import fresh_folder

    report, findings = reproduce(out or fresh_folder("scann"), QUICK if quick else FULL)
    print(*findings, f"Report: {report}", sep="\n")
