"""Experiments and settings as users write them: TOML files and KEY=VALUE pairs."""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from cds_experiments.runner.specs import Experiment

MAX_BYTES = 10_000_000
# Outside quotes, what people write and TOML refuses: .5, 5., True and False.
_LOOSE = re.compile(
    r"""  "(?:\\.|[^"])*" | '[^']*' | \b(?P<truth>True|False)\b | (?<![\w.])(?P<number>\d+\.\d*|\.\d+)""",
    re.VERBOSE,
)
_FAULTS = {"unexpected_keyword_argument": "there is no such key", "missing": "this key is missing"}


def read_toml(path: Path) -> dict[str, Any]:
    """The tables of a TOML file. An error names the file."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is over {MAX_BYTES:,} bytes, too large for a file of settings")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"), parse_float=_number)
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
    """Settings from KEY=VALUE pairs. A value is read as TOML if it is TOML, and otherwise as text.

    The tables given for one key are merged, and `a.b=1` is `a={b=1}`. Two values for one setting are refused.
    """
    settings: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not all(key.split(".")) or not equals:
            raise ValueError(f"a setting must be KEY=VALUE, such as name=word or size=3, not {pair!r}")
        try:
            value = tomllib.loads(f"value = {_LOOSE.sub(_as_toml, text)}", parse_float=_number)["value"]
        except tomllib.TOMLDecodeError:
            value = text
        for part in reversed(key.split(".")):
            value = {part: value}
        settings = _merged(settings, value)
    return settings


def _as_toml(match: re.Match[str]) -> str:
    if match["number"]:
        return re.sub(r"\.(?!\d)", ".0", re.sub(r"(?<!\d)\.", "0.", match["number"]))
    return match[0].lower() if match["truth"] else match[0]


def _number(text: str) -> float:
    """1e3 is a way to write a count."""
    value = float(text)
    return int(value) if "e" in text.lower() and value.is_integer() and abs(value) < 2**53 else value


def _merged(old: Any, new: Any, name: str = "") -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {
            key: _merged(old.get(key, part), part, f"{name}.{key}".lstrip(".")) for key, part in new.items()
        }
    if old is not new and old != new:
        raise ValueError(f"{name} is set twice, to {old!r} and to {new!r}; give it once")
    return new
