"""`cds-gym compare`."""

from pathlib import Path
from typing import Annotated

import typer

from cds_experiments.cli.run import Jobs, Out, Scheduler, count_option, run_and_report


def compare(
    env: Annotated[str, typer.Argument(help="Any Gymnasium id.")] = "FiberOFDM-v0",
    agents: Annotated[
        list[str] | None,
        typer.Option(
            help="Names from `cds-gym list` or module:Class, with commas between. "
            "Default: the environment's own agents, and ppo, dqn, fixed and random where they can act."
        ),
    ] = None,
    steps: Annotated[int, count_option("Training steps for each run.")] = 200_000,
    seeds: Annotated[int, typer.Option(help="Runs for each agent.")] = 3,
    episodes: Annotated[int, count_option("Test episodes for each run.")] = 100,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="An environment setting; repeatable."),
    ] = None,
    settings: Annotated[
        Path | None, typer.Option(help="TOML file with a table of settings for each agent.")
    ] = None,
    out: Out = None,
    scheduler: Scheduler = None,
    jobs: Jobs = None,
) -> None:
    """Train agents on one environment, score them on the same episodes, and write a report."""
    from cds_agents import AGENTS
    from cds_experiments.files import parse_settings, read_toml
    from cds_experiments.runner.jobs import default_agents
    from cds_experiments.runner.specs import AgentSpec, EnvSpec, Experiment
    from cds_gym._support.checks import one_of

    environment = EnvSpec(env, parse_settings(changes or ()))
    names = dict.fromkeys(
        default_agents(environment) if agents is None else " ".join(agents).replace(",", " ").split()
    )
    tables = read_toml(settings) if settings else {}
    for name in tables:
        one_of(f"each table of {settings}", name, names | AGENTS)
    specs = [AgentSpec(name, tables.get(name, {})) for name in names]
    run_and_report(Experiment([environment], specs, steps, seeds, episodes), env, out, scheduler, jobs)
