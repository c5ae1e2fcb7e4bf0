"""Running an experiment into a folder, or finishing the one that is there."""

from collections import Counter
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from cds_experiments.report.results import Results
from cds_experiments.report.tensorboard_events import write_events
from cds_experiments.runner.folder import claim, first_change
from cds_experiments.runner.imports import module_files
from cds_experiments.runner.jobs import Job, place_of, plan
from cds_experiments.runner.records import KIND, Record, load_records
from cds_experiments.runner.run import run_job
from cds_experiments.runner.specs import AgentSpec, EnvSpec, Experiment
from cds_experiments.runner.workers import Failure, finish
from cds_gym._support.progress import progress_bars
from cds_gym._support.storage import atomic

__all__ = ["AgentSpec", "EnvSpec", "Experiment", "Results", "RunsFailed", "run_experiment"]


class RunsFailed(ValueError):
    """Some runs raised. The others were finished and kept, and are in `results`."""

    def __init__(self, results: Results) -> None:
        run, reason = next(iter(results.failures.items()))
        total = len(results.failures) + len(results.records)
        super().__init__(
            f"{len(results.failures)} of {total} runs failed, first {run} ({reason}); the tracebacks are in "
            f"{results.folder / 'failures'}, and the same command repeats only these runs"
        )
        self.results = results


def run_experiment(
    experiment: Experiment, out: str | Path, scheduler: str | None = None, jobs: int | None = None
) -> Results:
    """Do the runs that `out` still lacks, on `jobs` local processes or on the Dask cluster at `scheduler`.

    `out` may hold an earlier part of the same experiment, with fewer agents, environments or seeds. Any other
    content is refused. If some runs raise, the rest are finished before `RunsFailed` is raised.
    """
    return run_planned(experiment, plan(experiment), out, scheduler, jobs)


def run_planned(
    experiment: Experiment, planned: list[Job], out: str | Path, scheduler: str | None, jobs: int | None
) -> Results:
    """`run_experiment`, for a caller that has checked the experiment before choosing its folder."""
    by_place = {job.place: job for job in planned}
    records = {}

    def adopt_finished_runs(*_: object) -> str | None:
        for record in load_records(Path(out)):
            place = place_of(record.env, record.agent, record.seed)
            run = f"{record.agent} on {record.env}, seed {record.seed}"
            if place not in by_place:
                return f"{run}, is not part of this experiment"
            if change := first_change(record.identity, by_place[place].identity):
                return f"for {run}, {change}"
            records[place] = record
        return None

    used = [job.identity for job in planned if job.seed == experiment.first_seed]
    with claim(out, KIND, {"experiment": asdict(experiment), "used": used}, adopt_finished_runs) as folder:
        missing = [job for job in planned if job.place not in records]
        modules = module_files([(job.agent.name, job.env.id, job.env.settings) for job in missing]).values()
        failures = {}
        with progress_bars() as bars, closing(finish(run_job, missing, scheduler, jobs, modules)) as outcomes:
            left = Counter(job.agent.title for job in missing)
            totals = Counter(job.agent.title for job in planned)
            if len(totals) > 12:  # too many for a bar each
                tasks = dict.fromkeys(
                    totals, bars.add_task("runs", total=len(planned), completed=len(records))
                )
            else:
                tasks = {
                    name: bars.add_task(name, total=n, completed=n - left[name]) for name, n in totals.items()
                }
            for job, outcome in outcomes:
                note = folder / "failures" / f"{job.place}.txt"
                if isinstance(outcome, Failure):
                    failures[str(job)] = outcome.reason
                    bars.console.print(f"{job} failed: {outcome.reason}", markup=False, highlight=False)
                    with atomic(note) as draft:
                        draft.write_text(outcome.traceback, encoding="utf-8")
                else:
                    records[job.place] = _store(folder, job, *outcome)
                    note.unlink(missing_ok=True)
                bars.advance(tasks[job.agent.title])
        finished = [records[place] for place in by_place if place in records]
        results = Results(
            experiment, folder, finished, failures, {job.env.title: job.task for job in planned}
        )
        results.write_tables()
    if failures:
        raise RunsFailed(results)
    return results


def _store(folder: Path, job: Job, record: Record, saved_agent: bytes | None) -> Record:
    """The record is written last: once it exists, so does everything else of the run."""
    if saved_agent is not None:
        with atomic(folder / "agents" / f"{job.place}.npz") as draft:
            draft.write_bytes(saved_agent)
    write_events(record, folder / "tensorboard" / job.place)
    record.save(folder / "runs" / f"{job.place}.npz")
    return record
