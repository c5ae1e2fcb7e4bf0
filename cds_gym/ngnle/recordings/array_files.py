"""Recordings in NPZ and MATLAB files: one variable for each column. Nothing in a file is executed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cds_gym.ngnle.recordings.recording import Recording, check_size
from cds_gym.ngnle.recordings.rows import CHUNK_ROWS, Chunk
from cds_gym.perception.samples import MAX_AXES

_OPAQUE = "MATLAB's tables, strings and categoricals cannot be read: save arrays, with cellstr() for names"


def read_arrays(path: Path, recording: Recording) -> Iterator[Chunk]:
    """The file's rows, numbered from 1."""
    with path.open("rb") as file:
        try:
            variables = _npz(file) if path.suffix.lower() == ".npz" else _matlab(file)
        except ImportError as error:
            raise ValueError("a MATLAB v7.3 file needs h5py: pip install 'cds-gym[data]'") from error
        except Exception as error:  # each library has many exceptions of its own for a damaged file
            raise ValueError(f"it cannot be read as a {path.suffix} file: {error}") from error
    if len(variables) == 1 and isinstance(fields := next(iter(variables.values())), dict):
        variables = fields
    names = list(variables)
    found = recording.columns(names)
    rate_name, rows = names[found.rate], np.size(variables[names[found.rate]])
    (rate,), (situation,) = (_columns(names[i], variables[names[i]], rows, 1, rate_name) for i in found[:2])
    observed = [
        column
        for i in found.observed
        for column in _columns(names[i], variables[names[i]], rows, MAX_AXES, rate_name)
    ]
    for start in range(0, rows, CHUNK_ROWS):
        rate_part, situation_part, *observed_parts = (
            _series(name, values[start : start + CHUNK_ROWS], start)
            for name, values in (rate, situation, *observed)
        )
        yield Chunk(rate_part, situation_part, observed_parts)


def _columns(name: str, variable: Any, rows: int, most: int, rate_name: str) -> list[tuple[str, np.ndarray]]:
    """A variable's columns. Its rows may run along either axis, as MATLAB's often do."""
    array = np.squeeze(variable)
    if isinstance(variable, dict) or array.dtype.kind not in "biufcSUO":
        raise ValueError(f"{name!r} must be an array of numbers or names. {_OPAQUE}")
    if array.shape == (rows,):
        return [(name, array)]
    if array.ndim == 2 and rows in array.shape and array.size <= rows * most:
        return [
            (f"{name} {i + 1}", column) for i, column in enumerate(array.T if len(array) == rows else array)
        ]
    shape = "[rows]" if most == 1 else f"[rows] or [rows, up to {most}]"
    count = "" if name == rate_name else f", where {rate_name!r} has {rows:,} rows"
    raise ValueError(
        f"{name!r} must have the shape {shape}, a row for each measurement{count}, not {array.shape}"
    )


def _series(name: str, values: np.ndarray, start: int) -> pd.Series:
    if values.dtype.kind == "O":  # a cell array, whose empty cells are arrays
        values = np.array([cell if np.isscalar(cell) else None for cell in values], object)
    elif values.dtype.kind in "SU":
        values = values.astype(str).astype(object)
    else:
        values = values.astype(complex if values.dtype.kind == "c" else float)
    return pd.Series(values, pd.RangeIndex(start + 1, start + 1 + len(values)), values.dtype, name)


def _npz(file: Any) -> dict[str, Any]:
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        assert archive.zip
        check_size(sum(member.file_size for member in archive.zip.infolist()))
        variables = {}
        for name in archive:
            try:
                variables[name] = archive[name]
            except ValueError as error:
                raise ValueError(f"{name!r} must be a whole array of numbers or str ({error})") from error
        return variables


def _matlab(file: Any) -> dict[str, Any]:
    from scipy.io import matlab

    if matlab.matfile_version(file)[0] < 2:
        variables = matlab.loadmat(file, simplify_cells=True)
        if "__function_workspace__" in variables:  # where MATLAB keeps the contents of its objects
            raise ValueError(_OPAQUE)
        return {name: value for name, value in variables.items() if not name.startswith("__")}

    import h5py

    with h5py.File(file) as root:
        sizes: list[int] = []
        _hdf5(root, lambda dataset: sizes.append(dataset.nbytes))
        check_size(sum(sizes))
        return _hdf5(root, _dataset)


def _hdf5(node: Any, read: Any) -> Any:
    """`read` of each dataset, in dicts as the structs nest."""
    if "MATLAB_object_decode" in node.attrs:
        raise ValueError(_OPAQUE)
    if hasattr(node, "dtype"):
        return read(node)
    return {name: _hdf5(node[name], read) for name in node if not name.startswith("#")}


def _dataset(dataset: Any) -> Any:
    """A v7.3 variable, which is stored transposed."""
    if dataset.attrs.get("MATLAB_empty"):
        return np.empty(0)
    array, kind = dataset[()].T, dataset.attrs.get("MATLAB_class")
    if array.dtype.names == ("real", "imag"):
        return array["real"] + 1j * array["imag"]
    if kind == b"char":
        return np.ascontiguousarray(array, np.uint32).view(f"U{array.shape[1]}")
    if kind == b"cell":
        root = dataset.file
        cells = (_dataset(root[reference]) for reference in array.flat)
        return np.array([cell.item() if cell.size == 1 else None for cell in cells], object).reshape(
            array.shape
        )
    return array
