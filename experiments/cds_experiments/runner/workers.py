"""Doing work in this process, on local cores or on a Dask cluster, through one loop."""

import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle
from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor

from cds_gym._support.checks import whole

Item = TypeVar("Item")
CONNECT_SECONDS = 10
MAX_JOBS = 1024


@dataclass(frozen=True)
class Failure:
    """Why a piece of work gave no result."""

    reason: str
    traceback: str

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        """The failure that `error` describes."""
        reason = " ".join(f"{type(error).__name__}: {error}".split())
        return cls(reason, "".join(traceback.format_exception(error)))


def finish(
    work: Callable[[Item], Any],
    items: Sequence[Item],
    scheduler: str | None = None,
    jobs: int | None = None,
    modules: Iterable[Path] = (),
) -> Generator[tuple[Item, Any], None, None]:
    """Yield each item with its result or its `Failure`, as they finish.

    `modules` are the files of a user's code, which a cluster's workers are sent.
    """
    processes = min(cpu_count() if jobs is None else whole("jobs", jobs, 1, MAX_JOBS), len(items))
    if not items or (scheduler is None and processes == 1):
        yield from ((item, _attempt(work, item)) for item in items)
        return
    with _local(processes) if scheduler is None else _cluster(scheduler, modules) as executor:
        # As bytes, the work passes through a Dask scheduler without importing anything there.
        futures = {executor.submit(_unpack, cloudpickle.dumps((work, item))): item for item in items}
        for future in as_completed(futures):
            try:
                outcome = future.result()
            except Exception as error:  # the worker died
                outcome = Failure.of(error)
            yield futures.pop(future), outcome


def _attempt(work: Callable[[Any], Any], item: Any) -> Any:
    try:
        return work(item)
    except Exception as error:
        return Failure.of(error)


def _unpack(parcel: bytes) -> Any:
    return _attempt(*cloudpickle.loads(parcel))


@contextmanager
def _local(processes: int) -> Iterator[Executor]:
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    threads["NUMBA_NUM_THREADS"] = str(max(cpu_count() // processes, 1))
    executor = ProcessPoolExecutor(processes, initializer=_follow, initargs=(os.getpid(),), env=threads)
    try:
        yield executor
    finally:
        executor.shutdown(kill_workers=True)


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end this worker if the parent is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str, modules: Iterable[Path]) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError as error:
        raise ValueError("--scheduler needs Dask: pip install 'cds-gym[cluster]'") from error
    with Client(address, timeout=CONNECT_SECONDS, set_as_default=False) as client:
        for path in modules:
            if path.parent == Path.cwd():
                client.upload_file(str(path))
        executor = client.get_executor(pure=False)
        try:
            yield executor
        finally:
            executor.shutdown(wait=False)
