"""Output folders that belong to one piece of work, and the finished pieces that let it resume."""

import itertools
import json
import platform
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import ArrayLike

from cds_gym._support.storage import atomic, load_arrays, save_arrays

FORMAT = 1
MANIFEST = "settings.json"
_PACKAGES = ("cds-gym", "gymnasium", "stable-baselines3", "sb3-contrib", "torch", "numpy", "scipy", "numba")


def fresh_folder(name: str, parent: str | Path = "runs") -> Path:
    """Make a new folder under `parent`, named after `name` and the time."""
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    folder, numbers = Path(parent, stem), itertools.count(2)
    while True:
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            folder = Path(parent, f"{stem}-{next(numbers)}")
        else:
            return folder


def versions() -> dict[str, str]:
    """The versions of Python and of the packages that results depend on."""
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


def read_settings(folder: Path, kind: str) -> dict[str, Any]:
    """The settings of the work that `folder` holds."""
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
        found, settings = (manifest["kind"], manifest["format"]), dict(manifest["settings"])
    except (FileNotFoundError, NotADirectoryError):
        raise ValueError(f"{folder} holds no results of {kind!r}: it has no {MANIFEST}") from None
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged or was not written by cds-gym: {error}") from error
    if found != (kind, FORMAT):
        raise ValueError(f"{folder} holds {found[0]!r} in format {found[1]}, not {kind!r} in format {FORMAT}")
    return settings


def first_change(old: Any, new: Any, name: str = "") -> str | None:
    """Words for the first setting that differs between two nested mappings, or None if none does."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return None if old == new else f"{name} was {old!r} and is now {new!r}"
    changes = (first_change(old.get(key), new.get(key), f"{name}.{key}".lstrip(".")) for key in new | old)
    return next(filter(None, changes), None)


@contextmanager
def claim(
    out: str | Path,
    kind: str,
    settings: Mapping[str, Any],
    conflict: Callable[[dict[str, Any], dict[str, Any]], str | None] = first_change,
) -> Iterator[Path]:
    """Hold `out` for this process, and record the settings and versions in it.

    The folder must be new or empty, or hold the same `kind` of work with the same JSON `settings`, which then
    resumes. `conflict(old, new)` can allow some changes: it returns what forbids resuming, or None.
    """
    folder, settings = Path(out), json.loads(json.dumps(settings))
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / MANIFEST).exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise ValueError(f"{folder} holds other files; choose a new or empty folder")
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise ValueError(f"{folder} is in use by another process; wait, or choose another folder") from None
    with lock:
        if (folder / MANIFEST).exists() and (change := conflict(read_settings(folder, kind), settings)):
            raise ValueError(f"{folder} holds results with other settings ({change}); choose a new folder")
        manifest = {"kind": kind, "format": FORMAT, "settings": settings, "versions": versions()}
        with atomic(folder / MANIFEST) as draft:
            draft.write_text(json.dumps(manifest, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
        yield folder


def piece(folder: Path, name: str, compute: Callable[[], Mapping[str, ArrayLike]]) -> dict[str, np.ndarray]:
    """The arrays that `compute` gives, kept under `name` in a claimed folder so that they are made once."""
    path = folder / "pieces" / f"{name}.npz"
    if not path.exists():
        save_arrays(path, "piece", FORMAT, {}, {key: np.asarray(value) for key, value in compute().items()})
    return load_arrays(path, "piece", FORMAT)[1]
