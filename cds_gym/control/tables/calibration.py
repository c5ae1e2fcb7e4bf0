"""Calibrating: making sure that a table covers a problem."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import gymnasium as gym
from filelock import FileLock

from cds_gym._support.checks import one_of
from cds_gym._support.storage import cache_folder
from cds_gym.control.setup import Setup
from cds_gym.control.tables.finder import NoTableError, find_table, identity, table_name
from cds_gym.control.tables.grid import plan_axes
from cds_gym.control.tables.measurement import TableMeasurement
from cds_gym.spec import SPLITS

CONTROL_IDS = ("FiberOFDM-v0", "NGNLE-v0")


def setup_of(env_id: str, settings: dict[str, Any]) -> Setup:
    """The control problem of `gym.make(env_id, **settings)`."""
    one_of("the environment to calibrate", env_id, CONTROL_IDS)
    return resolve_name(str(gym.spec(env_id).entry_point)).Options.read(settings)[0]


def setups_of(env_id: str, settings: dict[str, Any]) -> list[Setup]:
    """Every problem that an experiment with these settings meets: a recording's splits differ."""
    if settings.get("recording") is None or "split" in settings:
        return [setup_of(env_id, settings)]
    return [setup_of(env_id, {**settings, "split": split}) for split in SPLITS]


def calibrate_setup(setup: Setup, folder: Path | None = None, effort: float = 1.0) -> Path:
    """Return the file of a table that covers `setup`, measuring one into the cache if there is none.

    With `folder`, measure into it in any case. `effort` scales the number of frames.
    """
    axes, known_as = plan_axes(setup), identity(setup)
    path = (folder or cache_folder()) / table_name(setup, axes)
    if folder is None:
        try:
            return find_table(setup)[0]
        except NoTableError:
            path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        # Another run may have measured it while this one waited for the lock.
        if folder is not None or not path.exists():
            TableMeasurement(setup, axes, effort).run(known_as).save(path)
    return path
