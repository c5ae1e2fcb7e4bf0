"""Counter-based Gaussian noise, several times as fast as NumPy's and the same on any number of threads."""

import numpy as np

from cds_gym._support.kernels import inline, kernel, log2, random_bits

_F = np.float32


def random_keys(rng: np.random.Generator, count: int) -> np.ndarray:
    """The keys of `count` independent streams."""
    if not isinstance(rng, np.random.Generator):
        raise ValueError(f"rng must be a NumPy Generator, such as np.random.default_rng(0), not {rng!r}")
    return rng.integers(2**64, size=count, dtype=np.uint64)


@kernel
def standard_normals(pairs: int, key: np.uint64) -> np.ndarray:
    """The first 2·`pairs` numbers of the stream `key`, as float32."""
    normals = np.empty((2, pairs), np.float32)
    for index in range(pairs):
        normals[0, index], normals[1, index] = normal_pair(random_bits(key, index))
    return normals.ravel()


@inline
def normal_pair(bits: np.uint64) -> tuple[np.float32, np.float32]:
    """Box and Muller's transform, with series in place of library calls so that it vectorises."""
    uniform = (_F(np.int32(bits >> np.uint64(33))) + _F(0.5)) * _F(2.0**-31)  # so tails reach 6.6 σ
    radius = np.sqrt(np.abs(_F(2 * np.log(2)) * log2(uniform)))
    half = _F(np.int32(bits)) * _F(np.pi * 2.0**-32)
    square = half * half
    sin = half + half * square * (
        _F(-1 / 6) + square * (_F(1 / 120) + square * (_F(-1 / 5040) + square * _F(1 / 362_880)))
    )
    cos = _F(1) + square * (
        _F(-1 / 2) + square * (_F(1 / 24) + square * (_F(-1 / 720) + square * _F(1 / 40_320)))
    )
    return radius * (cos * cos - sin * sin), radius * _F(2) * sin * cos
