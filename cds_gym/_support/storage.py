"""Files that are whole or absent, and that hold data only."""

import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """Yield a draft path that replaces `path` only if the block ends without an error."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.draft{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def save_arrays(
    path: str | Path, kind: str, version: int, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    """Write arrays and JSON settings as one NPZ file, marked with its kind and format version."""
    header = json.dumps({"kind": kind, "version": version, "settings": dict(settings)}, sort_keys=True)
    with atomic(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, _header=header, **arrays)


def load_arrays(path: str | Path, kind: str, version: int) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Read the settings and arrays that `save_arrays` wrote. Nothing in the file is executed."""
    with Path(path).open("rb") as file:
        try:
            arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
            header = json.loads(str(arrays.pop("_header")))
            found, settings = (header["kind"], header["version"]), header["settings"]
        except (ValueError, KeyError, TypeError, EOFError, OSError, zipfile.BadZipFile, zlib.error) as error:
            raise ValueError(f"{path} is damaged or is not a saved {kind}: {error}") from error
    if found != (kind, version):
        raise ValueError(f"{path} holds a {found[0]} of format {found[1]}, not a {kind} of format {version}")
    return settings, arrays


def cache_folder() -> Path:
    """Where calibrated tables are kept: `CDS_GYM_CACHE`, or else the user's cache folder."""
    return Path(os.environ.get("CDS_GYM_CACHE") or platformdirs.user_cache_path("cds-gym"))
