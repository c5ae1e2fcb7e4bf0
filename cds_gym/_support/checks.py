"""Checks for settings, with errors that name the setting and what is allowed."""

import math
from collections.abc import Collection, Mapping
from dataclasses import fields
from numbers import Integral, Real
from typing import Any, TypeVar

Record = TypeVar("Record")


def whole(name: str, value: Any, low: int, high: int) -> int:
    """Return `value` as an int if it is a whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")
    return int(value)


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """Return `value` as a float if it is a finite number from `low` to `high`."""
    usable = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not usable or not low <= float(value) <= high:
        raise ValueError(f"{name} must be a finite number from {low:g} to {high:g}, not {value!r}")
    return float(value)


def one_of(name: str, value: Any, allowed: Collection[Any]) -> None:
    """Refuse a `value` that is not among `allowed`."""
    if value not in list(allowed):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}")


def from_fields(kind: type[Record], name: str, value: Any) -> Record:
    """Take a settings record as it is, or build it from a mapping of its fields, as a file would give."""
    if isinstance(value, kind):
        return value
    if not isinstance(value, Mapping):
        raise ValueError(f"{name} must be a {kind.__name__} or a dict of its fields, not {value!r}")
    for key in value:
        one_of(f"each name in {name}", key, [field.name for field in fields(kind)])  # type: ignore[arg-type]
    return kind(**value)


def reset_options(options: Mapping[str, Any] | None, *allowed: str) -> Mapping[str, Any]:
    """Return the `options` of a reset, all of whose names must be among `allowed`."""
    for name in options or ():
        if name not in allowed:
            known = ", ".join(map(repr, allowed)) or "none"
            raise ValueError(f"reset has no option {name!r}; its options: {known}")
    return options or {}
