"""State records for compiled loops, and the random numbers that 64 bits give."""

from statistics import NormalDist

import numpy as np
from numpy import float32, uint64

from cds_gym._support.kernels import exact

_NORMAL_BITS = 10
NORMALS = np.array(
    [NormalDist().inv_cdf((i + 0.5) / 2**_NORMAL_BITS) for i in range(2**_NORMAL_BITS)], float32
)


def record(**fields: object) -> np.dtype:
    """An aligned record type. Its fields are attributes, also with the compiler off."""
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))  # type: ignore[arg-type]


@exact
def normal(bits: uint64, slot: int) -> float32:
    """One of the six standard normal numbers that 64 bits give."""
    return NORMALS[(bits >> uint64(_NORMAL_BITS * slot)) & uint64(2**_NORMAL_BITS - 1)]


@exact
def fraction(bits: uint64, slot: int) -> float32:
    """One of the three numbers in [0, 1) that 64 bits give."""
    return float32(np.int32((bits >> uint64(21 * slot)) & uint64(2**21 - 1))) * float32(2.0**-21)
