"""Doing work in this process, on local cores or on a Dask cluster, through one loop."""

from collections.abc import Callable, Generator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from joblib import cpu_count

from cds_experiments.runner.workers.attempts import Failure, Tell, attempt
from cds_experiments.runner.workers.cluster import on_cluster
from cds_experiments.runner.workers.local import on_cores
from cds_gym._support.checks import whole

__all__ = ["MAX_JOBS", "Failure", "Tell", "finish"]
Item = TypeVar("Item")
MAX_JOBS = 1024


def finish(
    work: Callable[[Item, Tell], Any],
    items: Sequence[Item],
    scheduler: str | None = None,
    jobs: int | None = None,
    modules: Mapping[str, Path] | None = None,
    listen: Callable[[Item, Any], None] = lambda item, news: None,
) -> Generator[tuple[Item, Any], None, None]:
    """Yield each item with the result of `work(item, tell)` or its `Failure`, as they finish.

    What the work passes to `tell` reaches `listen` in this process. With `jobs=1` the work is done here too.
    `modules` are the files of a user's code, which a cluster's workers are sent.
    """
    processes = min(cpu_count() if jobs is None else whole("jobs", jobs, 1, MAX_JOBS), len(items))
    if not items or (scheduler is None and jobs == 1):
        yield from ((item, attempt(work, item, partial(listen, item))) for item in items)
    elif scheduler is None:
        yield from on_cores(work, items, listen, processes)
    else:
        yield from on_cluster(work, items, listen, scheduler, modules or {})
