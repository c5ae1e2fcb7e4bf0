"""`cds-gym tune`."""

import shlex
from typing import Annotated, Any

import typer

from cds_experiments.cli.run import Changes, Jobs, Out, Scheduler, count_option


def tune(
    agent: Annotated[str, typer.Option(help="A name from `cds-gym list`, or module:Class.")],
    factors: Annotated[
        list[str],
        typer.Option(
            "--factor", metavar="KEY=A,B,C", help="A setting of the agent and its levels; repeatable."
        ),
    ],
    env: Annotated[str, typer.Argument(help="Any Gymnasium id.")] = "FiberOFDM-v0",
    fixed: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="A setting of the agent in all trials; repeatable."),
    ] = None,
    changes: Changes = None,
    steps: Annotated[int, count_option("Training steps for each run.")] = 20_000,
    seeds: Annotated[int, typer.Option(help="Replicates of each trial.")] = 3,
    episodes: Annotated[int, count_option("Validation episodes for each run.")] = 100,
    metric: Annotated[str, typer.Option(help="The response: a column of results.csv.")] = "mean_return",
    goal: Annotated[str, typer.Option(help="Which response is better: larger or smaller.")] = "larger",
    full: Annotated[bool, typer.Option("--full", help="Try every combination of levels.")] = False,
    out: Out = None,
    scheduler: Scheduler = None,
    jobs: Jobs = None,
) -> None:
    """Tune an agent by Taguchi's method, and write a settings file for `compare --settings`."""
    from cds_experiments import tuning
    from cds_experiments.files import parse_settings
    from cds_experiments.report import taguchi as taguchi_report
    from cds_experiments.report.export import print_table
    from cds_experiments.runner.specs import EnvSpec

    environment = EnvSpec(env, parse_settings(changes or ()))
    settings = _parse_factors(factors), parse_settings(fixed or ())
    request = tuning.Tuning(environment, agent, *settings, steps, seeds, episodes, metric, goal, full)
    tuned = tuning.tune(request, out, scheduler, jobs)
    for title, frame in (
        ("Trials", taguchi_report.trials_frame),
        ("Main effects", taguchi_report.effects_frame),
    ):
        print_table(frame(tuned.study, request.factors), f"{title}: {metric}", taguchi_report.FORMATS)
    typer.echo("\n".join(tuned.findings()))
    typer.echo(f"Report:   {tuned.folder / 'report.html'}")
    compare = ["cds-gym", "compare", env, "--agents", agent, "--steps", str(steps)]
    compare += [word for change in changes or () for word in ("--set", change)]
    typer.echo(f"Use with: {shlex.join([*compare, '--settings', str(tuned.folder / tuning.SETTINGS_FILE)])}")


def _parse_factors(pairs: list[str]) -> dict[str, Any]:
    """Levels are the items of a TOML list, with or without its brackets, or else words between commas."""
    from cds_experiments.files import parse_settings

    def value(text: str) -> Any:
        return parse_settings([f"value={text}"])["value"]

    factors: dict[str, Any] = {}
    for pair in pairs:
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not name or not equals or name in factors:
            raise ValueError(f"each factor must be KEY=A,B,C with a key of its own, not {pair!r}")
        levels = value(f"[{text}]")
        if not isinstance(levels, list):
            levels = [value(word) for word in text.split(",")]
        factors[name] = levels[0] if len(levels) == 1 else levels
    return factors
