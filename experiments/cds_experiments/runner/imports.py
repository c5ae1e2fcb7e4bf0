"""Finding agents by name. A user's code is imported only through `find_agent` and `allow_imports`."""

import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from cds_agents import AGENTS
from cds_agents.adapters import as_agent, is_sb3_algorithm
from cds_agents.agent import Agent

_CODE_NAME = re.compile(r"\s*[\w.]+:(?![\d/\\]).*", re.DOTALL)  # module:name, but not C:\folder or cuda:0


def code_names(value: Any) -> Iterator[str]:
    """Every `module:name` in a name or among settings: using them would import that module."""
    if isinstance(value, str) and _CODE_NAME.fullmatch(value):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from code_names(part)


def allow_imports(*values: Any) -> None:
    """Let the modules that the user names in `values` be found in the current folder, as a last resort."""
    if any(code_names(values)) and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def find_agent(name: str) -> Any:
    """The class of a shipped agent, or the user's `module:Class`."""
    if name in AGENTS:
        return resolve_name(AGENTS[name])
    if ":" not in name:
        raise ValueError(f"there is no agent {name!r}; choose from {', '.join(AGENTS)}, or give module:Class")
    allow_imports(name)
    try:
        return resolve_name(name)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise ValueError(f"cannot import {name!r} as module:Class: {error}") from error


def agent_for(found: Any, settings: Mapping[str, Any]) -> type[Agent]:
    """`found` as an agent class. An SB3 algorithm's settings may name classes, whose modules are imported."""
    for name in code_names(settings) if is_sb3_algorithm(found) else ():
        find_agent(name)
    return as_agent(found)
