"""`cds-gym compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cds_experiments.cli.run import Changes, Jobs, Out, Scheduler, SettingsFile, count_option, run_and_report

if TYPE_CHECKING:
    from cds_experiments.runner.specs import AgentSpec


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
    changes: Changes = None,
    settings: SettingsFile = None,
    out: Out = None,
    scheduler: Scheduler = None,
    jobs: Jobs = None,
) -> None:
    """Train agents on one environment, score them on the same episodes, and write a report."""
    from cds_experiments.files import parse_settings
    from cds_experiments.runner.jobs import default_agents
    from cds_experiments.runner.specs import EnvSpec, Experiment

    environment = EnvSpec(env, parse_settings(changes or ()))
    specs = agent_specs(default_agents(environment) if agents is None else listed(agents), settings)
    run_and_report(Experiment([environment], specs, steps, seeds, episodes), env, out, scheduler, jobs)


def listed(options: list[str]) -> list[str]:
    """The distinct names in a repeatable option, with commas or spaces between them."""
    return list(dict.fromkeys(" ".join(options).replace(",", " ").split()))


def agent_specs(names: list[str], settings: Path | None) -> list["AgentSpec"]:
    """The agents, each with its table of the file `settings`."""
    from cds_agents import AGENTS
    from cds_experiments.files import read_toml
    from cds_experiments.runner.specs import AgentSpec
    from cds_gym._support.checks import one_of

    tables = read_toml(settings) if settings else {}
    for name in tables:
        one_of(f"each table of {settings}", name, dict.fromkeys(names) | AGENTS)
    return [AgentSpec(name, tables.get(name, {})) for name in names]
