"""What the compiled loops share: the compiler's settings, and counter-based random numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from cds_gym._support.kernel_cache import cached

# Everything in fast-math except the assumption that no value is NaN or infinite.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "arcp", "nsz", "afn"}}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use. It is cached on disk until its module or an imported one changes."""
    return cached(function, **_OPTIONS)


def lean_kernel(function: Callable[..., Any]) -> Any:
    """A `kernel` that allocates nothing, and so can skip the atomic reference counts on its arrays."""
    return cached(function, **_OPTIONS, _nrt=False)


def inline(function: Callable[..., Any]) -> Any:
    """Compile `function` into each kernel that calls it."""
    return njit(forceinline=True, **_OPTIONS)(function)  # type: ignore[call-overload]


def exact(function: Callable[..., Any]) -> Any:
    """`inline` without fast-math, so that it rounds alike whether its loop is vectorised or not."""
    return njit(forceinline=True, **_OPTIONS | {"fastmath": False})(function)  # type: ignore[call-overload]


@inline
def random_bits(key: np.uint64, counter: int) -> np.uint64:
    """Output number `counter` of the SplitMix64 stream `key` (Steele, Lea and Flood, 2014)."""
    bits = np.uint64(key) + (np.uint64(counter) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def uniform(bits: np.uint64) -> float:
    """A number in [0, 1) from 64 random bits."""
    return np.int64(bits >> np.uint64(11)) * 2.0**-53  # type: ignore[return-value]


@inline
def exp2(x: np.float32) -> np.float32:
    """2 to the power `x` in float32, to 4e-6 and with no library call, so that loops vectorise."""
    x = min(max(x, np.float32(-126)), np.float32(126))
    whole = np.floor(x)
    part = x - whole
    value = np.float32(0.01342668)
    for coefficient in (np.float32(0.05224247), np.float32(0.2412802), np.float32(0.6930448), np.float32(1)):
        value = value * part + coefficient
    return value * np.int32((np.int32(whole) + np.int32(127)) << np.int32(23)).view(np.float32)


@inline
def log2(x: np.float32) -> np.float32:
    """The binary logarithm of a positive float32, to 1e-5 and with no library call."""
    bits = np.float32(x).view(np.int32)
    exponent = np.int32(bits - np.int32(0x3F3504F3)) >> np.int32(23)  # leaves a mantissa from √½ to √2
    mantissa = np.int32(bits - (exponent << np.int32(23))).view(np.float32)
    ratio = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    square = ratio * ratio
    series = np.float32(2.88539) + square * (np.float32(0.961588) + square * np.float32(0.595781))
    return np.float32(exponent) + ratio * series
