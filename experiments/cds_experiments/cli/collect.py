"""`cds-gym collect`."""

from pathlib import Path
from typing import Annotated

import typer

from cds_experiments.cli.evaluate import Allowed
from cds_experiments.cli.run import Changes, count_option


def collect(
    folder: Annotated[Path, typer.Argument(help="The output folder of `compare` or `run`.")],
    agent: Annotated[str, typer.Option(help="The saved agent's label.")],
    dataset: Annotated[str, typer.Option(help="The new data set's id, such as link/ppo-v0.")],
    episodes: Annotated[int, count_option("Episodes to play.")] = 100,
    environment: Annotated[str | None, typer.Option("--env", help="Its label, if there are several.")] = None,
    seed: Annotated[int | None, typer.Option(help="The seed of the run. Default: the first.")] = None,
    changes: Changes = None,
    allowed: Allowed = None,
) -> None:
    """Write a saved agent's episodes as a Minari data set."""
    from cds_experiments import datasets
    from cds_experiments.files import parse_settings

    settings = parse_settings(changes or ())
    path = datasets.collect(folder, agent, episodes, dataset, environment, seed, settings, allowed or ())
    typer.echo(f"Data set:  {path}\nLoad with: minari.load_dataset({dataset!r})")
