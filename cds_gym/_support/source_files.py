"""The source files that a module imports, found by reading them. Nothing is imported or run."""

import ast
import importlib.util
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path


def source_file(module: str) -> Path | None:
    """The file that `import module` would run, or None if there is none."""
    spec = _find_spec(module)
    return Path(spec.origin) if spec and spec.origin and spec.has_location else None


def imported_files(module: str, wanted: Callable[[str], bool]) -> dict[str, Path]:
    """The file of `module` and of each `wanted` module that it imports, directly or through another."""
    files: dict[str, Path] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in files and (path := source_file(name)):
            files[name] = path
            waiting += _imports(name, path, wanted)
    return dict(sorted(files.items()))


def _find_spec(module: str) -> ModuleSpec | None:
    if module in sys.modules:
        return getattr(sys.modules[module], "__spec__", None)
    parent, _, name = module.rpartition(".")
    if not parent:
        return importlib.util.find_spec(module) if module else None
    package = _find_spec(parent)  # `find_spec` would import it
    folders = package.submodule_search_locations if package else None
    return PathFinder.find_spec(name, list(folders)) if folders else None


def _imports(module: str, path: Path, wanted: Callable[[str], bool]) -> Iterator[str]:
    package = module.split(".") if path.stem == "__init__" else module.split(".")[:-1]
    for level, source, name in _import_statements(path.read_bytes()) if path.suffix == ".py" else ():
        base = package[: len(package) + 1 - level] if level else []
        source = ".".join(filter(None, [*base, source]))
        if wanted(source):
            yield f"{source}.{name}" if name and _find_spec(f"{source}.{name}") else source


@lru_cache(maxsize=1024)
def _import_statements(text: bytes) -> list[tuple[int, str, str]]:
    """Each `from <level dots><source> import <name>`. A plain import has no name."""
    try:
        waiting: list[ast.AST] = [ast.parse(text)]
    except (SyntaxError, ValueError):  # whoever imports the file is told
        return []
    found = []
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Import):
            found += [(0, alias.name, "") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            found += [(node.level, node.module or "", alias.name) for alias in node.names]
        elif not isinstance(node, ast.expr):
            waiting += ast.iter_child_nodes(node)
    return found
