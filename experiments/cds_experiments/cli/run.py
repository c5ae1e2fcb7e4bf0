"""`cds-gym run`, and the options and the ending that it shares with `compare`."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from cds_experiments.report.results import Results
    from cds_experiments.runner.specs import Experiment

Out = Annotated[
    Path | None,
    typer.Option(help="Folder for the results; an unfinished one resumes. Default: a new one in runs/."),
]
Scheduler = Annotated[
    str | None, typer.Option(help="A Dask scheduler's address, such as tcp://127.0.0.1:8786.")
]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="An environment setting; repeatable.")
]
SettingsFile = Annotated[Path | None, typer.Option(help="TOML file with a table of settings for each agent.")]
Jobs = Annotated[int | None, typer.Option(help="Local processes. Default: one for each core.")]


def count_option(meaning: str) -> Any:
    """An option for a whole number, which may be written as 1e6."""

    def count(text: Any) -> int:
        if not float(text).is_integer():
            raise typer.BadParameter(f"{text} is not a whole number")
        return int(float(text))

    return typer.Option(help=meaning, parser=count, metavar="INTEGER")


def run(
    file: Annotated[Path, typer.Argument(help="An experiment as a TOML file.")],
    out: Out = None,
    scheduler: Scheduler = None,
    jobs: Jobs = None,
) -> None:
    """Run an experiment file: environments × agents × seeds."""
    from cds_experiments.files import read_experiment

    run_and_report(read_experiment(file), file.stem, out, scheduler, jobs)


def _report(results: "Results") -> Path:
    from cds_experiments.report import write_report
    from cds_experiments.report.export import print_table

    page = write_report(results)
    for standings in results.standings:
        print_table(standings.table(), standings.title, standings.formats)
        typer.echo(standings.verdict() + "\n")
    return page


def run_and_report(
    experiment: "Experiment",
    name: str,
    out: Path | None,
    scheduler: str | None,
    jobs: int | None,
    report: Callable[["Results"], Path] = _report,
) -> None:
    """Finish the experiment, let `report` print the standings and write its page, and say where to look."""
    from cds_experiments.experiment import RunsFailed, run_planned
    from cds_experiments.runner.folder import fresh_folder
    from cds_experiments.runner.jobs import plan
    from cds_experiments.runner.specs import file_name
    from cds_experiments.runner.workers import MAX_JOBS
    from cds_gym._support.checks import whole

    whole("jobs", 1 if jobs is None else jobs, 1, MAX_JOBS)
    planned, failed = plan(experiment), None
    out = out or fresh_folder(file_name(name))
    watch = f"TensorBoard: {_tensorboard()} --logdir {shlex.quote(str(out / 'tensorboard'))} --host 127.0.0.1"
    typer.echo(watch)
    try:
        results = run_planned(experiment, planned, out, scheduler, jobs)
    except RunsFailed as error:
        results, failed = error.results, error
    except KeyboardInterrupt:
        typer.echo(f"Stopped. Finished runs are kept: go on with --out {shlex.quote(str(out))}", err=True)
        raise
    if results.records:
        typer.echo(f"Report:      {report(results)}")
        typer.echo(watch)
    if failed:
        raise failed


def _tensorboard() -> str:
    """The program's name, or its path if the virtual environment is not activated."""
    import shutil
    import sysconfig

    own = shutil.which("tensorboard", path=sysconfig.get_path("scripts"))
    if own is None or own == shutil.which("tensorboard"):
        return "tensorboard"
    path = Path(own)
    return shlex.quote(str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path))
