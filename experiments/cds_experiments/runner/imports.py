"""Finding agents by name. A user's code is imported only through `find_agent` and `allow_imports`."""

import hashlib
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from cds_agents import AGENTS

_CODE_NAME = re.compile(r"(?![A-Za-z]:[/\\])\s*[\w.]+:.*", re.DOTALL)  # module:name, but not C:\folder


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


def module_files(*values: Any) -> dict[str, Path]:
    """The file of each imported module that `values` name."""
    modules = (sys.modules.get(name.partition(":")[0]) for name in code_names(values))
    files = {module.__name__: getattr(module, "__file__", None) for module in modules if module}
    return {name: Path(file) for name, file in files.items() if file and name != "__main__"}


def code_digests(*values: Any) -> dict[str, str]:
    """A digest of each named module's file, so that results from before an edit are not taken as current."""
    files = module_files(*values)
    return {name: hashlib.sha256(path.read_bytes()).hexdigest()[:12] for name, path in files.items()}
