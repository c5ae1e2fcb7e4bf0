"""What the compiled loops share: the compiler's settings, and counter-based random numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

# Everything in fast-math except the assumption that no value is NaN or infinite.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "arcp", "nsz", "afn"}}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use, and cache it on disk."""
    return njit(cache=True, **_OPTIONS)(function)  # type: ignore[call-overload]


def inline(function: Callable[..., Any]) -> Any:
    """Compile `function` into each kernel that calls it."""
    return njit(forceinline=True, **_OPTIONS)(function)  # type: ignore[call-overload]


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
