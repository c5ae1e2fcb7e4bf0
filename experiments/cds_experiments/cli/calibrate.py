"""`cds-gym calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from cds_experiments.cli.run import Changes

SELECTION = "AlgorithmSelection-v0"


def calibrate(
    env: Annotated[str, typer.Argument(help=f"FiberOFDM-v0, NGNLE-v0 or {SELECTION}.")] = "FiberOFDM-v0",
    changes: Changes = None,
    check: Annotated[
        bool, typer.Option("--check", help="Compare the fidelities at random points; exit 1 past the limits.")
    ] = False,
    points: Annotated[int, typer.Option(help="With --check: how many points.")] = 120,
    seed: Annotated[int, typer.Option(help="With --check: the seed of the points.")] = 0,
    shipped: Annotated[
        bool,
        typer.Option(
            "--shipped", help="Measure anew the tables in the package, for both control environments."
        ),
    ] = False,
    source: Annotated[
        Path | None, typer.Option(help=f"{SELECTION}: RadioML pickle or SigMF recordings.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help=f"{SELECTION}: a few data sets only.")] = False,
    out: Annotated[
        Path | None, typer.Option(help=f"The folder of --check, or the table of {SELECTION}.")
    ] = None,
) -> None:
    """Measure the table that an environment's settings need, or check one against the simulator."""
    import cds_gym
    from cds_experiments.files import parse_settings

    given = {
        "--set": changes,
        "--check": check,
        "--shipped": shipped,
        "--source": source,
        "--quick": quick,
        "--out": out,
    }

    def allow(task: str, *options: str) -> None:
        if stray := [name for name, value in given.items() if value and name not in options]:
            raise ValueError(f"{stray[0]} does not apply to {task}")

    settings = parse_settings(changes or ())
    if env == SELECTION:
        from cds_experiments.cli.calibrate_selection import calibrate_selection

        allow(SELECTION, "--source", "--quick", "--out")
        typer.echo(f"Table: {calibrate_selection(source, out, quick)}")
    elif check:
        from cds_experiments.cli.calibrate_check import check_fidelities

        allow("--check", "--check", "--set", "--out")
        if not check_fidelities(env, settings, points, seed, out):
            raise typer.Exit(1)
    elif shipped:
        from cds_gym.control.tables.shipped import calibrate_shipped
        from cds_gym.fiber.noise import calibrate_shipped_noise

        allow("--shipped", "--shipped")
        calibrate_shipped_noise()
        for path in calibrate_shipped():
            typer.echo(f"Table: {path}")
    else:
        allow(f"{env}, whose tables go to the cache (set CDS_GYM_CACHE to move it)", "--set")
        for path in cds_gym.calibrate(env, **settings):
            typer.echo(f"Table: {path}")
