"""`cds-gym suite`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cds_experiments.cli.run import Jobs, Out, Scheduler, SettingsFile, run_and_report

if TYPE_CHECKING:
    from cds_experiments.report.results import Results


def suite(
    agents: Annotated[
        list[str], typer.Option(help="Names from `cds-gym list` or module:Class, with commas between.")
    ],
    tasks: Annotated[list[str] | None, typer.Option(help="With commas between. Default: all.")] = None,
    seeds: Annotated[int, typer.Option(help="Runs for each agent and task.")] = 3,
    settings: SettingsFile = None,
    out: Out = None,
    scheduler: Scheduler = None,
    jobs: Jobs = None,
) -> None:
    """Score agents on every task of the suite that they support, beside the shipped baselines."""
    from cds_experiments.cli.compare import agent_specs, listed
    from cds_experiments.report.export import print_table
    from cds_experiments.suite import TASKS, SuiteScores, suite_experiment
    from cds_experiments.suite.pages import write_report
    from cds_experiments.suite.standings import FORMATS, Standings

    names = list(TASKS) if tasks is None else listed(tasks)

    def report(results: "Results") -> Path:
        scores = SuiteScores.of(results, names).beside(SuiteScores.shipped())
        scores.write(results.folder)
        standings = Standings(scores)
        print_table(standings.overview(), "Oracle shares", FORMATS)
        print_table(standings.places(), "Standings", FORMATS)
        return write_report(standings, results.folder, results.failures)

    experiment = suite_experiment(agent_specs(listed(agents), settings), names, seeds)
    run_and_report(experiment, "suite", out, scheduler, jobs, report)
