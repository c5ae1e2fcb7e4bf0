"""Fingerprints of all that a result depends on besides this suite: the user's code, objects and files.

`fingerprint` takes a live function, class or object. `input_digests` takes settings, which name modules and
files, and says which of them changed.
"""

import dis
import hashlib
import json
import os
import re
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from cds_gym._support.source_files import imported_files, source_file

_SUITE = ("cds_gym", "cds_agents", "cds_experiments")
_LIBRARIES = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_CODE_NAME = re.compile(r"(?![A-Za-z]:[/\\])\s*([\w.]+):.*", re.DOTALL)  # module:name, but not C:\folder
# These settings choose among words, so `scenario="paper"` does not mean a folder of that name.
_CHOICES = (
    "scenario",
    "fidelity",
    "preset",
    "perceptor",
    "feedback",
    "split",
    "mission",
    "utility",
    "errors",
)


def digest(value: Any) -> str:
    """A short name for a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def fingerprint(value: Any, exercise: Callable[[], object] | None = None) -> str:
    """A digest of a function, class or object that is the same in every process, until it is edited.

    It covers code, defaults, closures, attributes, the globals and user modules that the code uses, and files
    that any of these name. Comments and the rest of its own module do not count. `exercise` uses the value
    once: what changes with every use, such as a counter or a memo, does not count either.
    """
    module = getattr(value, "__module__", None) or ""
    installed = {} if _is_users(module) else _module_digests(module)
    if exercise is None:
        return digest([installed, _Describer().describe(value)])
    descriptions = []
    for _ in range(2):
        exercise()
        descriptions.append(_Describer().describe(value))
    return digest([installed, _unchanged(*descriptions)])


def input_digests(*settings: Any) -> dict[str, str]:
    """A digest of each module, file, folder and object that `settings` name, at any depth, by its name.

    A "module:name" stands for that module and the user modules that it imports. None of them is imported.
    """
    digests = {name: _file_digest(path) for name, path in named_modules(*settings).items()}
    for key, value in _leaves(settings):
        if isinstance(value, str | os.PathLike):
            path = os.path.expanduser(value)  # noqa: PTH111 (Path's methods raise on text that is no path)
            if key in ("sent", "received", "situation", "observed"):  # FILE:NAME
                path = re.sub(r"(\.\w+):[^/\\]*$", r"\1", path)
            if os.path.isfile(path):  # noqa: PTH113
                digests[str(value)] = _file_digest(Path(path))
            elif os.path.isdir(path) and key not in _CHOICES:  # noqa: PTH112
                digests[str(value)] = _folder_digest(Path(path))
        elif not isinstance(value, int | float | None):
            name = key or getattr(value, "__name__", type(value).__name__)
            digests[name] = digest([digests.get(name), fingerprint(value)])
    return digests


def named_modules(*settings: Any) -> dict[str, Path]:
    """The file of each module that `settings` name as "module:name", and of the user modules it imports."""
    files: dict[str, Path] = {}
    for _, value in _leaves(settings):
        if isinstance(value, str) and (match := _CODE_NAME.fullmatch(value)):
            files |= _module_files(match[1])
    return files


def _leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for name, part in value.items():
            yield from _leaves(part, str(name))
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _leaves(part, key)
    else:
        yield key, value


def _is_users(module: str) -> bool:
    """Whether a module is neither part of this suite, nor of Python, nor an installed library."""
    package = module.partition(".")[0]
    if package in _SUITE or package in sys.builtin_module_names:
        return False
    path = source_file(package) or source_file(module)
    if path is None:  # a script, a notebook, a folder with no __init__.py, or a part of Python itself
        return package not in sys.stdlib_module_names
    return not any(map(path.is_relative_to, _LIBRARIES))


def _module_files(module: str) -> dict[str, Path]:
    if module.partition(".")[0] in (*_SUITE, "__main__"):
        return {}
    files = imported_files(module, _is_users)
    # Importing a module runs the packages around it.
    for package in {name.rpartition(".")[0] for name in files if "." in name and _is_users(name)}:
        files |= imported_files(package, _is_users)
    return files


def _module_digests(module: str) -> dict[str, str]:
    return {name: _file_digest(path) for name, path in _module_files(module).items()}


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def _folder_digest(folder: Path) -> str:
    """Of every file below, but for hidden ones, compiled code and the folders of this suite's results."""
    digests = {}
    for path in folder.iterdir():
        if path.name.startswith(".") or path.name == "__pycache__":
            continue
        if path.is_file():
            digests[path.name] = _file_digest(path)
        elif path.is_dir() and not (path / ".lock").exists() and not (path / "settings.json").exists():
            digests[path.name] = _folder_digest(path)
    return digest({name: found for name, found in digests.items() if found != digest({})})


def _unchanged(first: Any, second: Any) -> Any:
    """The part that two descriptions have in common."""
    if isinstance(first, dict) and isinstance(second, dict) and first.keys() == second.keys():
        return {key: _unchanged(first[key], second[key]) for key in first}
    return first if first == second else None


class _Describer:
    """Turns any value into nested dicts of text that hold no address, line number or hash order."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[Any, Any]] = {}  # holding each value keeps its id from being used again

    def describe(self, value: Any) -> Any:
        if isinstance(value, str | os.PathLike):
            return [str(value), _file_digest(Path(value))] if os.path.isfile(value) else str(value)  # noqa: PTH113
        if type(value) in (int, float, complex, bool, bytes, type(None), type(...)):
            return repr(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "itself"
            self._seen[id(value)] = value, self._parts(value)
        return self._seen[id(value)][1]

    def _each(self, **parts: Any) -> dict[str, Any]:
        return {name: self.describe(part) for name, part in parts.items()}

    def _parts(self, value: Any) -> Any:
        if type(value) is dict:
            pairs = ((self.describe(key), self.describe(part)) for key, part in list(value.items()))
            return {f"{i} {digest(key)}": part for i, (key, part) in enumerate(pairs)}
        if type(value) in (list, tuple):
            return {str(i): self.describe(part) for i, part in enumerate(value)}
        if isinstance(value, set | frozenset):
            return sorted(digest(self.describe(part)) for part in value)
        if isinstance(value, ModuleType):
            return _module_digests(value.__name__) if _is_users(value.__name__) else value.__name__
        if isinstance(value, CodeType):
            return self._each(steps=value.co_code, names=" ".join(value.co_names), constants=value.co_consts)
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type):
            return self._class(value)
        return self._object(value)

    def _function(self, function: FunctionType) -> dict[str, Any]:
        closure = [_content(cell) for cell in function.__closure__ or ()]
        if not _is_users(function.__globals__.get("__name__", "")):
            return self._each(name=function.__qualname__, closure=closure)
        steps = list(_instructions(function.__code__))
        read = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        used = {name: function.__globals__[name] for name in sorted(read & function.__globals__.keys())}
        # A module's attributes may have been changed since its file was read.
        attributes = sorted({step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD")})
        for name, module in list(used.items()):
            if isinstance(module, ModuleType) and _is_users(module.__name__):
                used |= {f"{name}.{key}": vars(module)[key] for key in attributes if key in vars(module)}
        imported = [step.argval for step in steps if step.opname == "IMPORT_NAME"]
        return self._each(
            code=function.__code__,
            defaults=(function.__defaults__, function.__kwdefaults__),
            attributes=vars(function),
            closure=closure,
            globals=used,
            imports=[_module_digests(name) for name in _absolute(imported, function) if _is_users(name)],
        )

    def _class(self, kind: type) -> Any:
        if not _is_users(kind.__module__):
            return kind.__qualname__
        members = {
            name: member
            for name, member in sorted(vars(kind).items())
            if isinstance(member, FunctionType) or not name.startswith(("__", "_abc_"))
        }
        return self._each(bases=kind.__bases__, members=members)

    def _object(self, value: Any) -> Any:
        if isinstance(value, property):
            return self.describe(value.fget)
        if isinstance(value, cached_property):
            return self.describe(value.func)
        if type(value).__module__.startswith("torch") and hasattr(value, "detach"):
            value = value.detach().cpu().numpy()
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            return [str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
        decorated = hasattr(value, "__wrapped__") and not hasattr(value, "__self__")
        if decorated and not _is_users(type(value).__module__):  # a compiled, memoised or static function
            return self.describe(value.__wrapped__)
        try:
            recipe = value.__reduce_ex__(4)
        except Exception:  # it cannot be pickled: a lock, an open file, or an object that holds one
            return self._each(kind=type(value), state=getattr(value, "__dict__", None))
        if isinstance(recipe, str):
            return recipe
        return self._each(recipe=[list(part) if isinstance(part, Iterator) else part for part in recipe])


def _content(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # not assigned yet
        return None


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _absolute(modules: list[str], function: FunctionType) -> list[str]:
    """What a function's own import statements may name. One that is relative brings in its whole module."""
    return [name if source_file(name) else function.__module__ for name in modules]
