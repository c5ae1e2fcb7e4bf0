"""Work on a Dask cluster, which shares no disk with this process."""

import hashlib
import importlib
import pickle
import sys
import threading
import uuid
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import cloudpickle

from cds_experiments.runner.workers.attempts import Failure, attempt, unpack
from cds_gym._support.storage import atomic

CONNECT_SECONDS = 10
_INSTALLING = threading.Lock()


def on_cluster(
    work: Any, items: Sequence[Any], listen: Any, address: str, modules: Mapping[str, Path]
) -> Generator[tuple[Any, Any], None, None]:
    """As `workers.finish`. News travels as the scheduler's events."""
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise ValueError("--scheduler needs Dask: pip install 'cds-gym[cluster]'") from error
    sources = {
        path.relative_to(Path.cwd()).as_posix(): path.read_bytes()
        for name, path in modules.items()
        if path.is_relative_to(Path.cwd())
        and path.relative_to(Path.cwd()).parts[0].removesuffix(".py") == name.partition(".")[0]
    }
    topic, inbox = f"cds-gym-{uuid.uuid4().hex}", SimpleQueue[tuple[int, bool, Any]]()
    with Client(address, timeout=CONNECT_SECONDS, set_as_default=False) as client:
        client.subscribe_topic(topic, lambda event: inbox.put(pickle.loads(event[1])))
        executor = client.get_executor(pure=False)

        def outcomes(numbers: Sequence[int]) -> Generator[tuple[int, Any, Any], None, None]:
            for number in numbers:
                # As bytes, the work passes through the scheduler without importing anything there.
                parcel = cloudpickle.dumps((work, items[number]))
                future = executor.submit(_on_worker, parcel, pickle.dumps(sources), topic, number)
                future.add_done_callback(lambda done, number=number: inbox.put((number, True, done)))
            left = set(numbers)
            while left:
                number, ended, content = inbox.get()
                if ended:
                    left.remove(number)
                    try:
                        yield number, content.result(), None
                    except Exception as error:
                        yield number, Failure.of(error), error
                elif number in left:
                    listen(items[number], content)

        try:
            # Dask blames a worker's death on all that it held, so each of those gets another try alone.
            suspects = []
            for number, outcome, fault in outcomes(range(len(items))):
                if isinstance(fault, KilledWorker) and len(items) > 1:
                    suspects.append(number)
                else:
                    yield items[number], outcome
            for suspect in suspects:
                yield from ((items[number], outcome) for number, outcome, _ in outcomes([suspect]))
        finally:
            executor.shutdown(wait=False)


def _on_worker(parcel: bytes, sources: bytes, topic: str, number: int) -> Any:
    from distributed import get_worker

    worker = get_worker()
    with _INSTALLING:
        _install(
            pickle.loads(sources),
            Path(worker.local_directory, "cds-gym-code", hashlib.sha256(sources).hexdigest()),
        )
    return attempt(unpack, parcel, lambda news: worker.log_event(topic, pickle.dumps((number, False, news))))


def _install(sources: dict[str, bytes], folder: Path) -> None:
    """Make the user's files importable, in place of those of an earlier experiment.

    A package that the worker has installed comes first, since it may hold more than Python files.
    """
    modules, packages = str(folder / "modules"), str(folder / "packages")
    if not sources or modules in sys.path:
        return
    for name, text in sources.items():
        with atomic(Path(packages if "/" in name else modules, name)) as draft:
            draft.write_bytes(text)
    for name, module in list(sys.modules.items()):
        sent_before = str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(folder.parent))
        if sent_before or f"{name}.py" in sources:
            del sys.modules[name]
    sys.path[:] = [modules, *(path for path in sys.path if not path.startswith(str(folder.parent))), packages]
    importlib.invalidate_caches()
