"""What is shown while an experiment runs: TensorBoard's curves, and progress bars."""

import shutil
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

from cds_experiments.report.tensorboard_events import RunEvents
from cds_experiments.runner.jobs import Job
from cds_experiments.runner.records import Record
from cds_experiments.runner.training.log import News

MOST_BARS = 12


class LiveView:
    """Follows the `jobs` of the experiment in `folder`. Only finished runs keep their curves."""

    def __init__(self, folder: Path, jobs: Sequence[Job]) -> None:
        self._folder = folder / "tensorboard"
        for run in self._folder.glob("*/*/seed-*"):
            if not (folder / "runs" / f"{run.relative_to(self._folder)}.npz").exists():
                shutil.rmtree(run)
        self._events: dict[PurePath, RunEvents] = {}
        self._steps: dict[PurePath, int] = {}
        self._bars: dict[PurePath, TaskID] = {}
        self._runs, self._ended = len(jobs), 0
        self._total = sum(map(_budget, jobs))
        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.completed:,.0f}/{task.total:,.0f} steps", justify="right"),
            TimeRemainingColumn(elapsed_when_finished=True),
            console=Console(stderr=True),
            refresh_per_second=4,
            speed_estimate_period=120,
            disable=not jobs,
        )
        self._all = self._progress.add_task(f"0/{self._runs} runs", total=self._total)

    def __enter__(self) -> Self:
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._progress.stop()
        for events in self._events.values():
            events.discard()

    def hear(self, job: Job, news: News) -> None:
        """Take news of a run in progress."""
        if news.first:
            self._begin(job)
        if job.place not in self._events:  # a cluster lost its first news, so its curves come when it ends
            return
        self._events[job.place].add(news.scalars)
        self._advance(job, news.steps)

    def end(self, job: Job, record: Record | None) -> None:
        """Complete a run's curves, or with no record remove them."""
        if job.place not in self._events:
            self._begin(job)
        if record:
            self._events.pop(job.place).finish(record)
            self._advance(job, int(record.curve[-1]["steps"]))
        else:
            self._events.pop(job.place).discard()
        if job.place in self._bars:
            self._progress.remove_task(self._bars.pop(job.place))
        self._ended += 1
        self._total -= _budget(job) - self._steps.pop(job.place, 0)  # an agent may stop early
        self._progress.update(self._all, total=self._total, description=f"{self._ended}/{self._runs} runs")

    def _begin(self, job: Job) -> None:
        if job.place in self._events:
            self._events[job.place].discard()
        self._events[job.place] = RunEvents(self._folder / job.place)
        if job.trains and job.place not in self._bars and len(self._bars) < MOST_BARS:
            self._bars[job.place] = self._progress.add_task(
                f"  {job.agent.title}, seed {job.seed}", total=_budget(job)
            )

    def _advance(self, job: Job, steps: int) -> None:
        steps = min(steps, _budget(job))
        self._progress.advance(self._all, steps - self._steps.get(job.place, 0))
        self._steps[job.place] = steps
        if job.place in self._bars:
            self._progress.update(self._bars[job.place], completed=steps)


def _budget(job: Job) -> int:
    return (job.agent.steps or 0) * job.trains
