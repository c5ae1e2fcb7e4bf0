"""Experiments and settings as users write them: TOML files and KEY=VALUE pairs."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from cds_experiments.runner.specs import Experiment

MAX_BYTES = 10_000_000
_FAULTS = {"unexpected_keyword_argument": "there is no such key", "missing": "this key is missing"}


def read_toml(path: Path) -> dict[str, Any]:
    """The tables of a TOML file. An error names the file."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is over {MAX_BYTES:,} bytes, too large for a file of settings")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path} is not TOML in UTF-8: {error}") from error


def read_experiment(path: str | Path) -> Experiment:
    """The experiment in a TOML file, whose keys are the fields of `Experiment`, `EnvSpec` and `AgentSpec`."""
    table = read_toml(Path(path))
    for key, first in (("environments", "id"), ("agents", "name")):
        if not isinstance(entries := table.get(key), list):
            raise ValueError(f"{path}: it needs at least one [[{key}]] table, in double brackets")
        table[key] = [{first: entry} if isinstance(entry, str) else entry for entry in entries]
    try:
        return TypeAdapter(Experiment).validate_python(table, extra="forbid")
    except ValidationError as error:
        fault = error.errors()[0]
        place = " ".join(f"number {part + 1}" if isinstance(part, int) else part for part in fault["loc"])
        reason = _FAULTS.get(fault["type"], fault["msg"].removeprefix("Value error, "))
        raise ValueError(": ".join(filter(None, [str(path), place, reason]))) from None


def parse_settings(pairs: Iterable[str]) -> dict[str, Any]:
    """Settings from KEY=VALUE pairs. A value is read as TOML if it is TOML, and otherwise as text."""
    settings: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not key or not equals:
            raise ValueError(f"a setting must be KEY=VALUE, such as scenario=paper, not {pair!r}")
        try:
            settings[key] = tomllib.loads(f"value = {text.lower() if text in ('True', 'False') else text}")[
                "value"
            ]
        except tomllib.TOMLDecodeError:
            settings[key] = text
    return settings
