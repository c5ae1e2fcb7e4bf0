"""Independent pieces of work, spread over the cores."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from numba import config
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _QuietBlas:
    """Holds BLAS to one thread while any caller is inside. Its idle threads spin, and starve ours."""

    def __init__(self) -> None:
        self._lock, self._callers = threading.Lock(), 0
        self._limit: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._limit = _blas().limit(limits=1)
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limit.restore_original_limits()


_QUIET_BLAS = _QuietBlas()
_WORKER = threading.local()


def work_alone() -> None:
    """Keep the calling thread from spreading its work any further."""
    _WORKER.alone = True


def thread_count() -> int:
    """The cores to use: all of them, or `NUMBA_NUM_THREADS`, which joblib sets in its workers."""
    return 1 if hasattr(_WORKER, "alone") else int(config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def thread_map(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map` on threads, for work that releases the GIL. No pool outlives the call, so forking stays safe."""
    items = list(items)
    workers = min(thread_count(), len(items))
    with _QUIET_BLAS:
        if workers <= 1:
            return [work(item) for item in items]
        with ThreadPoolExecutor(workers, initializer=work_alone) as pool:
            return list(pool.map(work, items))
