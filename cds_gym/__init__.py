"""Gymnasium environments for adaptive links. Importing this package registers them."""

from gymnasium import register

_ENTRY_POINTS = {
    "FiberOFDM-v0": ("cds_gym.fiber.env:FiberOFDMEnv", "cds_gym.fiber.env:FiberOFDMVectorEnv"),
    "NGNLE-v0": ("cds_gym.ngnle.env:NGNLEEnv", "cds_gym.ngnle.env:NGNLEVectorEnv"),
    "CognitiveRadio-v0": ("cds_gym.radio.env:CognitiveRadioEnv", None),
    "AlgorithmSelection-v0": ("cds_gym.selection.env:AlgorithmSelectionEnv", None),
}
ENV_IDS = tuple(_ENTRY_POINTS)

# Each environment truncates its own episodes, and the test suite runs the checkers: no wrapper slows a step.
for _id, (_single, _vector) in _ENTRY_POINTS.items():
    register(_id, _single, vector_entry_point=_vector, order_enforce=False, disable_env_checker=True)
