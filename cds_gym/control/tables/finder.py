"""Finding the table that serves a problem, among the shipped ones and the user's cache."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from cds_gym._support.fingerprint import digest
from cds_gym._support.storage import cache_folder
from cds_gym.control.measure import MEASUREMENT_VERSION
from cds_gym.control.rules import RESIDUAL_SCALES
from cds_gym.control.setup import Setup
from cds_gym.control.tables.grid import Axis, extents
from cds_gym.control.tables.table import ControlTable
from cds_gym.spec import NoOracleError

SHIPPED = Path(__file__).with_name("data")


class NoTableError(NoOracleError):
    """No table covers the settings."""


def identity(setup: Setup) -> dict[str, Any]:
    """All that a table's measurements depend on."""
    rules, hardest = setup.rules, partial(setup.channel.send, setup.added_noise.max(), setup.memory.max())
    return {
        "measurement": MEASUREMENT_VERSION,
        "channel": setup.channel.identity(),
        "perceptor": setup.receiver.identity(hardest),
        "levels": rules.max_focus + 1,
        "frames": [rules.frames, rules.training_frames],
        "residual_scales": RESIDUAL_SCALES,
    }


def _prefix(setup: Setup) -> str:
    return f"{setup.env_id}-{digest(identity(setup))}"


def table_name(setup: Setup, axes: tuple[Axis, Axis]) -> str:
    """The file name for a table of `setup` on these axes."""
    layout = [
        [round(axis.origin, 3), round(axis.spacing, 3), axis.nodes, round(axis.gaps[-1], 3)] for axis in axes
    ]
    return f"{_prefix(setup)}-{digest(layout)[:6]}.npz"


@lru_cache(maxsize=8)
def _load(path: Path, _modified: int) -> ControlTable:
    try:
        return ControlTable.load(path)
    except ValueError as error:
        raise ValueError(f"{error}. Delete the file, and run `cds-gym calibrate` again") from error


def find_table(setup: Setup) -> tuple[Path, ControlTable]:
    """The first table that covers `setup`, a shipped one if there is any."""
    pattern, (noise, memory) = f"{_prefix(setup)}-*.npz", extents(setup)
    paths = [*sorted(SHIPPED.glob(pattern)), *sorted(cache_folder().glob(pattern))]
    for path in paths:
        table = _load(path, path.stat().st_mtime_ns)
        if table.noise.covers(noise) and table.memory.covers(memory):
            return path, table
    cause = (
        f"this link and scenario, which reach an SNR of {-10 * noise.high:.1f} to {-10 * noise.low:.1f} dB "
        f"and a memory of {10**memory.low:.3g} to {10**memory.high:.3g}"
        if paths
        else "this channel, perceptor and number of frames"
    )
    raise NoTableError(
        f"no table covers {cause}. Make one with `cds-gym calibrate {setup.env_id} --set ...` or "
        "cds_gym.calibrate(...), given the same settings; fidelity='symbol' steps without one"
    )
