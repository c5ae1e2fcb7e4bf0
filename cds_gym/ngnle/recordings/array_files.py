"""Columns of NumPy and MATLAB files. Nothing in a file is executed."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy.io import matlab

from cds_gym.ngnle.recordings.column import Column

MAX_BYTES = 8 * 2**30  # of a file, and of what a compressed one unpacks to
MAX_COLUMNS = 64


def check_size(size_bytes: int) -> None:
    """Refuse a recording that is too large, before it is read."""
    if size_bytes > MAX_BYTES:
        raise ValueError(f"it holds {size_bytes / 2**30:,.1f} GiB, and the limit is {MAX_BYTES >> 30} GiB")


def read_arrays(path: Path) -> list[Column]:
    """The columns of every array of numbers or names. Its rows may run along either axis."""
    with path.open("rb") as file:
        try:
            variables = _matlab(file) if path.suffix.lower() == ".mat" else _numpy(file)
        except ImportError as error:
            raise ValueError("a MATLAB v7.3 file needs h5py: pip install 'cds-gym[data]'") from error
        except Exception as error:  # each library has many exceptions of its own for a damaged file
            raise ValueError(f"it cannot be read as a {path.suffix} file: {error}") from error
    if not (columns := [Column(str(path), *column) for column in _columns("", variables)]):
        raise ValueError("it has no plain array: objects cannot be read, such as MATLAB's tables and strings")
    return columns


def _columns(name: str, value: Any) -> Iterator[tuple[str, str, np.ndarray]]:
    if isinstance(value, dict):
        for field, inner in value.items():
            yield from _columns(f"{name}.{field}".lstrip("."), inner)
    elif isinstance(value, np.ndarray | np.generic | int | float) and np.size(value):
        array = np.squeeze(value)
        if (
            array.ndim > 2
            or (array.ndim == 2 and min(array.shape) > MAX_COLUMNS)
            or array.dtype.kind not in "biufcSUO"
        ):
            return
        if array.dtype.kind == "O":  # a cell array, whose empty cells are arrays
            array = np.frompyfunc(lambda cell: cell if np.isscalar(cell) else None, 1, 1)(array)
        array = np.atleast_1d(array)
        array = array.astype(str if array.dtype.kind == "S" else array.dtype.newbyteorder("="), copy=False)
        if array.ndim == 1:
            yield name, name, array
        else:
            for i, values in enumerate(array.T if len(array) > array.shape[1] else array):
                yield name, f"{name}[{i}]", values


def _numpy(file: IO[bytes]) -> Any:
    content = np.load(file, allow_pickle=False)
    if isinstance(content, np.ndarray):
        return {name: content[name] for name in content.dtype.names} if content.dtype.names else content
    check_size(sum(member.file_size for member in content.zip.infolist()))
    variables = {}
    for name in content:
        with suppress(ValueError):  # an array of objects, which only pickle could read
            variables[name] = content[name]
    return variables


def _matlab(file: IO[bytes]) -> dict[str, Any]:
    if matlab.matfile_version(file)[0] < 2:
        with warnings.catch_warnings(action="ignore"):  # SciPy gives all of MATLAB's objects one name
            variables = matlab.loadmat(file, simplify_cells=True)
        return {name: value for name, value in variables.items() if not name.startswith("__")}
    import h5py

    with h5py.File(file) as root:
        sizes: list[int] = []
        root.visititems(lambda _, node: sizes.append(getattr(node, "nbytes", 0)))
        check_size(sum(sizes))
        return _hdf5(root)


def _hdf5(node: Any) -> Any:
    """A v7.3 variable, which is stored transposed."""
    if node.attrs.keys() & {"MATLAB_object_decode", "MATLAB_empty", "MATLAB_sparse"}:
        return None
    if not hasattr(node, "dtype"):
        return {name: _hdf5(node[name]) for name in node if not name.startswith("#")}
    array, kind = np.asarray(node[()]).T, node.attrs.get("MATLAB_class")
    if array.dtype.names == ("real", "imag"):
        return array["real"] + 1j * array["imag"]
    if kind == b"char":
        return np.ascontiguousarray(array, np.uint32).view(f"U{array.shape[-1]}")
    if kind == b"cell":
        root = node.file
        cells = (np.asarray(_hdf5(root[reference])) for reference in array.flat)
        return np.array([c.item() if c.size == 1 else None for c in cells], object).reshape(array.shape)
    return array
