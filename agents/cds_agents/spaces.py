"""What the kinds of array-valued action space have in common."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete

ARRAYS = (Discrete, MultiDiscrete, MultiBinary, Box)


def bounds(space: Any) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest action, in the space's own shape."""
    if isinstance(space, Box):
        if not space.is_bounded():
            raise ValueError(f"the actions need finite bounds, not {space}")
        return space.low, space.high
    if isinstance(space, MultiBinary):
        return np.zeros(space.shape, space.dtype), np.ones(space.shape, space.dtype)
    return space.start, space.start + (space.n if isinstance(space, Discrete) else space.nvec) - 1
