"""`cds-gym evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from cds_experiments.cli.run import Jobs

Allowed = Annotated[
    list[str] | None,
    typer.Option("--import", metavar="MODULE:NAME", help="Code that the stored runs may use; repeatable."),
]
FORMATS = {"stored return": ".2f", "return": ".2f", "change": "+.1%", "stored share": ".3f", "share": ".3f"}


def evaluate(
    folder: Annotated[Path, typer.Argument(help="The output folder of `compare` or `run`.")],
    changes: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="A changed setting, such as fidelity=waveform; repeatable."
        ),
    ] = None,
    episodes: Annotated[
        int | None, typer.Option(help="Only the first so many of the stored episodes.")
    ] = None,
    seeds: Annotated[int | None, typer.Option(help="Only the first so many seeds.")] = None,
    agents: Annotated[
        list[str] | None, typer.Option(help="Only these agents' labels, with commas between.")
    ] = None,
    environments: Annotated[
        list[str] | None, typer.Option("--env", help="Only this label; repeatable.")
    ] = None,
    allowed: Allowed = None,
    jobs: Jobs = None,
) -> None:
    """Replay saved agents on the same test episodes, with other settings, beside their stored scores."""
    from cds_experiments.files import parse_settings
    from cds_experiments.report.export import print_table, write_csv
    from cds_experiments.runner.folder import fresh_folder
    from cds_experiments.runner.replay import compare_with_stored, replay, saved_runs
    from cds_experiments.runner.specs import file_name

    labels = [label.strip() for label in ",".join(agents or ()).split(",") if label.strip()]
    settings, described = parse_settings(changes or ()), " ".join(changes or ["same settings"])
    runs = saved_runs(folder, settings, episodes, labels, environments or (), seeds, allowed or ())
    replayed = replay(runs, jobs)
    for env, own in replayed.groupby("env"):
        print_table(
            compare_with_stored(own).dropna(axis="columns", how="all"), f"{env}, {described}", FORMATS
        )
    path = fresh_folder(file_name(described), folder / "evaluations") / "episodes.csv"
    write_csv(replayed, path)
    typer.echo(f"Episodes: {path}")
