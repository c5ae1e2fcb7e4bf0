"""Experiments and settings as users write them: TOML files and KEY=VALUE pairs."""

import tomllib
from collections.abc import Iterable
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any

from cds_experiments.runner.specs import AgentSpec, EnvSpec, Experiment
from cds_gym._support.checks import one_of

MAX_BYTES = 10_000_000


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
    try:
        for key, kind in (("environments", EnvSpec), ("agents", AgentSpec)):
            if not isinstance(entries := table.get(key), list):
                raise ValueError(f"it needs at least one [[{key}]] table, in double brackets")
            table[key] = [_build(kind, f"[[{key}]] number {n}", entry) for n, entry in enumerate(entries, 1)]
        return _build(Experiment, "the top level", table)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _build(kind: Any, where: str, entry: Any) -> Any:
    """A record from a table of its fields. Plain text stands for the first field alone."""
    names = [field.name for field in fields(kind)]
    if not isinstance(entry, dict):
        entry = {names[0]: entry}
    for key in entry:
        one_of(f"a key of {where}", key, names)
    for field in fields(kind):
        if field.default is field.default_factory is MISSING and field.name not in entry:
            raise ValueError(f"{where} has no {field.name}")
    return kind(**entry)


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
