"""Independent pieces of work, spread over the cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from numba import config

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count() -> int:
    """The cores to use: all of them, or `NUMBA_NUM_THREADS`, which joblib sets in its workers."""
    return int(config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def thread_map(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map` on threads, for work that releases the GIL. No pool outlives the call, so forking stays safe."""
    items = list(items)
    workers = min(thread_count(), len(items))
    if workers <= 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, items))
