"""Numba's cache of compiled kernels, kept current, whole and small."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.extending import is_jitted

from cds_gym._support.source_files import imported_files

_SEALED = 0x2144DF1C  # the CRC-32 of any bytes that end in their own CRC-32


def cached(function: Callable[..., Any], **options: Any) -> Any:
    """`njit` with a cache on disk, or without one where no folder can be written."""
    # Numba checks only a kernel's own file, so after an update it would go on running the old code of what
    # that file inlines. It names its cache files after the function.
    key = _sources_key(function.__module__)
    function.__qualname__ += key
    try:
        kernel = njit(cache=True, **options)(function)
    except RuntimeError:
        return njit(**options)(function)
    if is_jitted(kernel):  # NUMBA_DISABLE_JIT leaves it a plain function
        _guard(kernel, Path(function.__code__.co_filename), key)
    return kernel


@cache
def _sources_key(module: str) -> str:
    packages = {"cds_gym", module.partition(".")[0]}
    files = imported_files(module, lambda name: name.partition(".")[0] in packages)
    return f"_{zlib.crc32(b''.join(map(Path.read_bytes, files.values()))):08x}"


def _guard(kernel: Any, source: Path, key: str) -> None:
    """Make `kernel` load only files that carry their checksum. Numba would run damaged ones."""
    load_or_compile, folder = kernel.compile, Path(kernel.stats.cache_path)
    own_files = f"{source.stem}.{kernel.py_func.__qualname__}-*.nb[ic]"

    def unsealed() -> list[Path]:
        return [path for path in folder.glob(own_files) if zlib.crc32(path.read_bytes()) != _SEALED]

    def guarded(signature: Any) -> Any:
        if signature in kernel.signatures:
            return load_or_compile(signature)
        with suppress(OSError):  # another process may be tidying the same folder
            for path in unsealed():
                path.unlink(missing_ok=True)
        try:
            compiled = load_or_compile(signature)
        except OSError:  # a full disk: the kernel is compiled, and only storing it failed
            return load_or_compile(signature)
        with suppress(OSError):
            for path in unsealed():
                _seal(path)
            _prune(folder, source, key)
        return compiled

    kernel.compile = guarded


def _seal(path: Path) -> None:
    """Append the checksum, which lies past the end of what numba reads."""
    with path.open("r+b") as file:
        file.write(zlib.crc32(file.read()).to_bytes(4, "little"))


@cache
def _prune(folder: Path, source: Path, key: str) -> None:
    """Delete what earlier versions of `source` compiled, and what modules that are gone did."""
    modules = {path.stem for path in source.parent.glob("*.py")}
    for path in folder.glob("*.nb[ic]"):
        module = path.name.partition(".")[0]
        if module not in modules or (module == source.stem and f"{key}-" not in path.name):
            path.unlink(missing_ok=True)
