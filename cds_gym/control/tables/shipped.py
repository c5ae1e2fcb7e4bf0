"""The tables that ship with the package, and how to make them again."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from cds_gym.control.setup import Setup
from cds_gym.control.tables.calibration import calibrate_setup, setup_of
from cds_gym.control.tables.finder import SHIPPED

PROBLEMS: list[tuple[str, dict[str, Any]]] = [
    ("FiberOFDM-v0", {}),
    ("NGNLE-v0", {"preset": "volterra"}),
    ("NGNLE-v0", {"preset": "jaeger-haas"}),
    ("NGNLE-v0", {"preset": "sensor"}),
    ("NGNLE-v0", {"preset": "direct-detection"}),
    ("FiberOFDM-v0", {"perceptor": "grid"}),
]
_WITHOUT_PEDESTAL = PROBLEMS[:2]  # these two pass `calibrate --check` with none


def widest_setup(env_id: str, settings: dict[str, Any]) -> Setup:
    """One problem that reaches all that the named scenarios do, with or without power commands."""
    drifting, shifted = (
        setup_of(env_id, {**settings, "scenario": name, "power_control": True})
        for name in ("drifting", "shifted")
    )
    memory = (drifting.scenario.memory[0], shifted.scenario.memory[1])
    pedestal = 0.0 if (env_id, settings) in _WITHOUT_PEDESTAL else drifting.pedestal
    return replace(drifting, scenario=replace(drifting.scenario, memory=memory), pedestal=pedestal)


def calibrate_shipped() -> Iterator[Path]:
    """Measure each shipped table anew, and then delete any others."""
    made = []
    for env_id, settings in PROBLEMS:
        made.append(calibrate_setup(widest_setup(env_id, settings), SHIPPED))
        yield made[-1]
    for path in set(SHIPPED.iterdir()) - set(made):
        path.unlink()
