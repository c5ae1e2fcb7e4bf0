"""One attempt at a piece of work, wherever it runs."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cloudpickle

Tell = Callable[[Any], None]  # sends news of work in progress to the process that asked for it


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


def attempt(work: Callable[[Any, Tell], Any], item: Any, tell: Tell) -> Any:
    """The work's result, or its `Failure`."""
    try:
        return work(item, tell)
    except (Exception, SystemExit) as error:
        return Failure.of(error)


def unpack(parcel: bytes, tell: Tell) -> Any:
    """Do the pickled work on its pickled item."""
    work, item = cloudpickle.loads(parcel)
    return work(item, tell)
