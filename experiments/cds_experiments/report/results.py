"""An experiment's finished runs as data frames."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from cds_experiments.report.comparison import Comparison, comparisons
from cds_experiments.report.export import write_csv
from cds_experiments.runner.records import Record
from cds_experiments.runner.scoring import summarise
from cds_experiments.runner.specs import Experiment
from cds_gym.task import Task


@dataclass(frozen=True)
class Results:
    """Each frame starts with the columns `env`, `agent` and `seed`; the first two hold labels.

    In `runs` and `episodes`, `variant` is empty for the environment as it was trained on. An agent that does
    not depend on its seed has one record, whose rows the frames repeat for each seed.
    """

    experiment: Experiment
    folder: Path
    records: list[Record]
    failures: dict[str, str]  # which run failed, and why
    tasks: dict[str, Task]  # by the environment's label

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each run and variant: steps used, mean return, oracle share, other means, and times."""
        return pd.DataFrame(
            keys | {"variant": variant, "train_steps": None} | summarise(columns) | record.facts
            for keys, record in self._rows
            for variant, columns in record.episodes.items()
        )

    @cached_property
    def episodes(self) -> pd.DataFrame:
        """A row for each scored episode. The same `episode` number is the same luck in every run."""
        frames = [
            pd.DataFrame(keys | {"variant": variant, "episode": range(len(columns["return"]))} | columns)
            for keys, record in self._rows
            for variant, columns in record.episodes.items()
        ]
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()

    @cached_property
    def curves(self) -> pd.DataFrame:
        """A row for each point of each learning curve: `steps`, the `episodes` scored, and their means."""
        return pd.DataFrame(keys | point for keys, record in self._rows for point in record.curve)

    @cached_property
    def standings(self) -> list[Comparison]:
        """Ranks, intervals and paired differences on each environment and variant."""
        return comparisons(self.records, self.tasks)

    def write_tables(self) -> None:
        """Write results.csv, episodes.csv and curves.csv."""
        for name, frame in (("results", self.runs), ("episodes", self.episodes), ("curves", self.curves)):
            write_csv(frame, self.folder / f"{name}.csv")

    @cached_property
    def _rows(self) -> list[tuple[dict[str, Any], Record]]:
        experiment = self.experiment
        specs = {
            (env.title, spec.title): spec
            for env in experiment.environments
            for spec in experiment.agents_on(env)
        }
        return [
            ({"env": record.env, "agent": record.agent, "seed": seed}, record)
            for record in self.records
            for seed in (
                [record.seed] if record.seeded else experiment.seeds_of(specs[record.env, record.agent])
            )
        ]
