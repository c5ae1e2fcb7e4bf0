"""Progress bars, on standard error so that piped results stay clean."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

Item = TypeVar("Item")


def progress_bars() -> Progress:
    """A rich `Progress` to use in a `with` block. Its descriptions are plain text."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    return Progress(*columns, TimeElapsedColumn(), console=Console(stderr=True), refresh_per_second=4)


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items` under one progress bar."""
    with progress_bars() as bars:
        yield from bars.track(items, total=total, description=description)
