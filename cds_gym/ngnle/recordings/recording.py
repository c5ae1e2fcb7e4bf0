"""Which file a recording is in, and which of its columns hold what."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from cds_gym._support.checks import one_of, whole
from cds_gym.control.scenario import from_fields

MAX_BYTES = 8 * 2**30  # of a file, and of what a compressed one unpacks to
MIN_FRAME_ROWS = 9  # the highest focus level looks four rows back and four ahead

# The usual names, in the form that `_plain` gives.
_USUAL = {
    "rate": r"rate( ?[(\[].*| \w*(bps|bd|baud|hz))?",
    "situation": r"(true )?situations?|sent|labels?",
    "observed": r"(observed|observations?|received|values?)([ \d(\[].*)?",
}


class Columns(NamedTuple):
    """Positions among a file's columns."""

    rate: int
    situation: int
    observed: tuple[int, ...]


@dataclass(frozen=True)
class Recording:
    """A file of measurements in time order: the rate, the true situation and what was observed.

    Args:
        path: A CSV, NPZ or MATLAB file.
        rate: The name of the rate's column, if it is not `rate`.
        situation: The name of the true situation's column, if it is not `situation`.
        observed: The names of the observed columns. When they are given, other columns are ignored.
        decimal: The decimal mark of a CSV file, "." or ",". By default, that of its first rows.
        frame_rows: The consecutive rows in a frame. By default 126, or fewer in a short recording.
    """

    path: str | os.PathLike[str]
    rate: str | None = None
    situation: str | None = None
    observed: Sequence[str] = ()
    decimal: str | None = None
    frame_rows: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike):
            raise ValueError(f"the recording's path must be a file's name, not {self.path!r}")
        observed = self.observed if isinstance(self.observed, list | tuple) else [self.observed]
        object.__setattr__(self, "observed", tuple(observed))
        for name in (*observed, *(name for name in (self.rate, self.situation) if name is not None)):
            if not isinstance(name, str) or not _plain(name):
                raise ValueError(f"the recording's rate, situation and observed must be names, not {name!r}")
        one_of("the recording's decimal", self.decimal, (None, ".", ","))
        if self.frame_rows is not None:
            whole("the recording's frame_rows", self.frame_rows, MIN_FRAME_ROWS, 4096)

    @classmethod
    def of(cls, value: Any) -> "Recording":
        """Take a path, a dict of the fields, or a `Recording`."""
        if isinstance(value, Mapping):
            return from_fields(cls, "recording", {"path": None, **value})
        return value if isinstance(value, cls) else cls(value)

    def roles_among(self, names: Sequence[str]) -> int:
        """How many of rate, situation and observed have a column in `names`."""
        return sum(any(self._matches(role, names)) for role in _USUAL)

    def columns(self, names: Sequence[str]) -> Columns:
        """Find each role's columns, whatever their letter case."""
        found = {role: self._matches(role, names) for role in _USUAL}
        listed = ", ".join(map(repr, names[:20]))
        for role, matches in found.items():
            for wanted, positions in zip(self._given(role) or [role], matches, strict=True):
                if not positions:
                    raise ValueError(f"no column is named {wanted!r} among {listed}: {_advice(role)}")
                usual_observed = role == "observed" and not self.observed
                if len({_plain(names[i]) if usual_observed else role for i in positions}) < len(positions):
                    raise ValueError(f"several columns could be {wanted!r} among {listed}: keep one")
        used = [i for matches in found.values() for positions in matches for i in positions]
        for i, name in enumerate(names):
            if used.count(i) > 1:
                raise ValueError(f"column {name!r} is used twice: rate, situation and observed must differ")
            # A time stamp or a copy of the label must never become an observation by accident.
            if i not in used and name.strip() and not self.observed:
                raise ValueError(
                    f"unknown column {name!r}: remove it, start its name with 'observed', or list the "
                    "columns to use, as in recording={'path': ..., 'observed': ['I', 'Q']}"
                )
        observed = used[2:] if self.observed else sorted(used[2:], key=lambda i: _plain(names[i]))
        return Columns(used[0], used[1], tuple(observed))

    def _given(self, role: str) -> Sequence[str]:
        given = getattr(self, role) or ()
        return [given] if isinstance(given, str) else given

    def _matches(self, role: str, names: Sequence[str]) -> list[list[int]]:
        """For each name given for `role`, or else for its usual names, the columns that have it."""
        patterns = [re.escape(_plain(name)) for name in self._given(role)] or [_USUAL[role]]
        return [[i for i, name in enumerate(names) if re.fullmatch(p, _plain(name))] for p in patterns]


def check_size(size_bytes: int) -> None:
    """Refuse a recording that is too large, before it is read."""
    if size_bytes > MAX_BYTES:
        raise ValueError(f"it holds {size_bytes / 2**30:,.1f} GiB, and the limit is {MAX_BYTES >> 30} GiB")


def _plain(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").split())


def _advice(role: str) -> str:
    return f"rename one, or name it as in recording={{'path': ..., '{role}': NAME}}"
