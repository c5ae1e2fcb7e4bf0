"""`cds-gym bench`."""

from pathlib import Path
from typing import Annotated

import typer

from cds_experiments.bench import DEFAULT_GROUPS, GROUPS


def bench(
    groups: Annotated[
        list[str] | None,
        typer.Argument(
            help=f"Any of {', '.join(GROUPS)}. Default: all but reproductions.", show_default=False
        ),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Only the small size of each case.")] = False,
    csv: Annotated[Path | None, typer.Option(help="Also write the figures to this new file.")] = None,
) -> None:
    """Time each part against its peers and targets, as ratios within one run. Use a quiet machine."""
    from cds_experiments.bench.runner import run_groups

    run_groups(groups or DEFAULT_GROUPS, quick, csv)
