"""Gymnasium environments for adaptive links. Importing this package registers them."""

from pathlib import Path
from typing import Any

from gymnasium import register

_ENTRY_POINTS = {
    "FiberOFDM-v0": ("cds_gym.fiber.env:FiberOFDMEnv", "cds_gym.fiber.env:FiberOFDMVectorEnv"),
    "NGNLE-v0": ("cds_gym.ngnle.env:NGNLEEnv", "cds_gym.ngnle.env:NGNLEVectorEnv"),
    "FiberWDM-v0": ("cds_gym.wdm.env.single:FiberWDMEnv", "cds_gym.wdm.env.vector:FiberWDMVectorEnv"),
    "CognitiveRadio-v0": ("cds_gym.radio.env:CognitiveRadioEnv", None),
    "AlgorithmSelection-v0": ("cds_gym.selection.env:AlgorithmSelectionEnv", None),
}
ENV_IDS = tuple(_ENTRY_POINTS)

# Each environment truncates its own episodes, and the test suite runs the checkers: no wrapper slows a step.
for _id, (_single, _vector) in _ENTRY_POINTS.items():
    register(_id, _single, vector_entry_point=_vector, order_enforce=False, disable_env_checker=True)


def calibrate(env_id: str, **settings: Any) -> list[Path]:
    """Make sure that tables cover `gym.make(env_id, **settings)`, and return their files.

    For FiberOFDM-v0 and NGNLE-v0. A missing table is measured into the cache, under a progress bar. There is
    one table, except that a recording has one for each split.
    """
    from cds_gym.control.tables.calibration import calibrate_setup, setups_of

    return [calibrate_setup(setup) for setup in setups_of(env_id, settings)]
