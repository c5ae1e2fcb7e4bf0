"""RadioML 2016 pickles, read without running anything in them."""

import pickle
import re
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np


class _Type:
    """Stands in for `numpy.dtype`, whose object types would let a file forge pointers."""

    def __init__(self, code: str, *flags: Any) -> None:
        if not re.fullmatch(r"[fiuSU]\d{1,3}", code):
            raise pickle.UnpicklingError(f"it holds values of type {code!r}")
        self.dtype = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    """Stands in for `numpy.ndarray`. It takes no more memory than the file supplies."""

    values: np.ndarray = np.empty(0)

    def __init__(self, *placeholder: Any) -> None:
        pass

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, kind, fortran, data = state
        self.values = _values(data, kind).reshape(shape, order="F" if fortran else "C")


def _values(data: str | bytes, kind: _Type) -> np.ndarray:
    return np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, kind.dtype)


def _from_buffer(data: bytes, kind: _Type, shape: tuple[int, ...], order: str) -> _Array:
    array = _Array()
    array.__setstate__((1, shape, kind, order == "F", data))
    return array


_STAND_INS = {
    "numpy.dtype": _Type,
    "numpy.ndarray": _Array,
    "numpy.core.multiarray._reconstruct": _Array,
    "numpy.core.multiarray.scalar": lambda kind, data: _values(data, kind).item(),
    "numpy.core.numeric._frombuffer": _from_buffer,
    "_codecs.encode": lambda text, _: text.encode("latin1"),  # how Python 3 writes bytes for Python 2
}


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        wanted = f"{module.replace('numpy._core', 'numpy.core')}.{name}"
        if wanted not in _STAND_INS:
            raise pickle.UnpicklingError(f"it asks for {wanted!r}")
        return _STAND_INS[wanted]


def read_radioml(path: str | Path) -> dict[tuple[str, float | None], np.ndarray]:
    """Read `{(modulation, snr): float[n, 2, samples]}` as complex [n, samples] under the same keys."""
    refusal = f"{path} is not a RadioML pickle of {{(modulation, snr): float array [n, 2, samples]}}"
    with Path(path).open("rb") as file:
        try:
            content = _ArraysOnly(file, encoding="latin1").load()
        except Exception as error:  # a damaged pickle can raise nearly any kind
            raise ValueError(f"{refusal}: {' '.join(str(error).split()) or 'it is damaged'}") from error
    if not isinstance(content, dict) or not content:
        raise ValueError(f"{refusal}: it holds no such dictionary")
    groups: dict[tuple[str, float | None], np.ndarray] = {}
    for key in list(content):
        match key, content.pop(key):
            case (str() | bytes() as name, Real() as snr_db), _Array(values=values) if (
                values.ndim == 3 and values.shape[1] == 2 and values.dtype.kind in "fi"
            ):
                modulation = name.decode("latin1") if isinstance(name, bytes) else name
                groups[modulation, float(snr_db)] = (values[:, 0] + 1j * values[:, 1]).astype(np.complex64)
            case _:
                raise ValueError(f"{refusal}: the entry {key!r:.60} is something else")
    return groups
