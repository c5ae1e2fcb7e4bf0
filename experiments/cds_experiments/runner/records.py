"""What a finished run leaves behind, as one file of data."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cds_gym._support.storage import load_arrays, save_arrays

FORMAT = 1
KIND = "experiment"  # of the folder that holds the runs
MAIN = ""  # the variant that is the environment as it was trained on


@dataclass(frozen=True)
class Record:
    """One run's settings and scores."""

    identity: dict[str, Any]
    seed: int
    facts: dict[str, float]  # steps used, and times
    curve: list[dict[str, float]]  # the last point is the final score
    episodes: dict[str, dict[str, np.ndarray]]  # for each variant, columns with a value for each episode
    example: dict[str, np.ndarray]  # the first episode step by step
    logged: dict[str, np.ndarray]  # TensorBoard's scalars against training steps: rows of step and value
    counters: list[str]  # which columns of `episodes` are the agent's own counts

    @property
    def env(self) -> str:
        """The environment's label."""
        return self.identity["env"]["label"]

    @property
    def agent(self) -> str:
        """The agent's label."""
        return self.identity["agent"]["label"]

    @property
    def seeded(self) -> bool:
        """False if the agent does not depend on its seed, so that this run stands for all."""
        return self.identity.get("seeded", True)

    def save(self, path: Path) -> None:
        """Write the record, whole or not at all."""
        groups = [self.example, self.logged, *self.episodes.values()]
        # Lists keep the order of names, and numbers keep users' names out of the archive's.
        header = {
            "identity": self.identity,
            "seed": self.seed,
            "facts": list(self.facts.items()),
            "curve": [list(point.items()) for point in self.curve],
            "variants": list(self.episodes),
            "counters": self.counters,
            "names": [list(group) for group in groups],
        }
        arrays = [array for group in groups for array in group.values()]
        save_arrays(path, "run", FORMAT, header, {str(number): array for number, array in enumerate(arrays)})

    @classmethod
    def load(cls, path: Path) -> "Record":
        """Read what `save` wrote."""
        try:
            header, arrays = load_arrays(path, "run", FORMAT)
            ordered = iter([arrays[str(number)] for number in range(sum(map(len, header["names"])))])
            example, logged, *scores = ({name: next(ordered) for name in names} for names in header["names"])
            episodes = dict(zip(header["variants"], scores, strict=True))
            curve = [dict(point) for point in header["curve"]]
            facts, counters = dict(header["facts"]), header["counters"]
            identity = _migrated(header["identity"])
            return cls(identity, header["seed"], facts, curve, episodes, example, logged, counters)
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(
                f"{path} is not a whole run ({error!r}); delete it to repeat that run"
            ) from error
        except ValueError as error:
            raise ValueError(f"{error}; delete it to repeat that run") from error


def _migrated(identity: dict[str, Any]) -> dict[str, Any]:
    """Version 0.1.0 kept its few digests under `code` and `env`."""
    if "inputs" not in identity:
        marks = {name: identity["env"].pop(name) for name in ("channel", "first_oracle_return")}
        identity["inputs"] = {name: mark for name, mark in (identity.pop("code") | marks).items() if mark}
    return identity


def load_records(folder: Path) -> list[Record]:
    """Every finished run of the experiment in `folder`."""
    return [Record.load(path) for path in sorted(folder.glob("runs/*/*/seed-*.npz"))]
