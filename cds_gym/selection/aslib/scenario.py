"""Scenarios in the format of the Algorithm Selection Library (github.com/coseal/aslib-spec)."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cds_gym.selection.aslib.files import for_instances, names, numbers, read_arff, read_description

PENALTY = 10  # PAR10: an unsolved run counts as this many cutoffs
_ROW = ("instance_id", "repetition")
_TRUTH = {"true": True, "yes": True, "false": False, "no": False}


@dataclass(frozen=True, eq=False)
class Scenario:
    """A scenario's first performance measure and default features, averaged over repetitions."""

    name: str
    measure: str
    maximize: bool
    cutoff_s: float | None  # None where the measure is a solution's quality
    instances: tuple[str, ...]
    algorithms: tuple[str, ...]
    feature_names: tuple[str, ...]
    features: np.ndarray  # [instances, features]; NaN where missing
    performance: np.ndarray  # [instances, algorithms]; runtimes as PAR10
    selected_performance: np.ndarray  # the same for a selector, which pays for its features
    folds: np.ndarray  # [repetitions, instances]

    @property
    def single_best(self) -> float:
        """The mean performance of the one algorithm that is best on average."""
        return float((np.max if self.maximize else np.min)(self.performance.mean(axis=0)))

    @property
    def virtual_best(self) -> float:
        """The mean performance of the best algorithm for each instance."""
        return float((np.max if self.maximize else np.min)(self.performance, axis=1).mean())


def read_aslib(folder: str | Path) -> Scenario:
    """Read a scenario folder. An error names the file and the cause."""
    folder = Path(folder)
    path = folder / "description.txt"
    description = read_description(path)
    measure, maximize, cutoff_s = _objective(path, description)
    runs = _runs(folder / "algorithm_runs.arff", description, measure, cutoff_s)
    instances = pd.Index(runs["instance_id"].unique())
    steps, provided = _default_steps(path, description)
    features = _features(folder / "feature_values.arff", provided, instances)

    def mean(values: pd.Series) -> pd.DataFrame:
        if cutoff_s is not None:
            values = values.where(values <= cutoff_s, PENALTY * cutoff_s)
        return values.groupby([runs["instance_id"], runs["algorithm"]]).mean().unstack().loc[instances]

    performance = selected = mean(runs[measure])
    if cutoff_s is not None:
        cost, presolved = (runs["instance_id"].map(values) for values in _costs(folder, steps, instances))
        selected = mean(cost + runs[measure].mask(presolved, 0))
    return Scenario(
        name=next(iter(names(description.get("scenario_id"))), folder.resolve().name),
        measure=measure if cutoff_s is None else "PAR10",
        maximize=maximize,
        cutoff_s=cutoff_s,
        instances=tuple(instances),
        algorithms=tuple(performance.columns),
        feature_names=tuple(features.columns),
        features=features.to_numpy(float),
        performance=performance.to_numpy(float),
        selected_performance=selected.to_numpy(float),
        folds=_folds(folder / "cv.arff", instances),
    )


def _objective(path: Path, description: dict[str, Any]) -> tuple[str, bool, float | None]:
    def first(key: str) -> str:
        if not (values := names(description.get(key))):
            raise ValueError(f"{path} gives no {key}")
        return values[0]

    measure, direction, kind = map(first, ("performance_measures", "maximize", "performance_type"))
    if (maximize := _TRUTH.get(direction.lower())) is None:
        raise ValueError(f"{path}: maximize must be true or false, not {direction!r}")
    if kind == "solution_quality":
        return measure, maximize, None
    if kind != "runtime" or maximize:
        raise ValueError(f"{path}: performance_type must be solution_quality, or a runtime to minimise")
    cutoff = first("algorithm_cutoff_time")
    if not 0 < (cutoff_s := float(pd.to_numeric(cutoff, errors="coerce"))) < np.inf:
        raise ValueError(f"{path}: algorithm_cutoff_time must be seconds above zero, not {cutoff!r}")
    return measure, maximize, cutoff_s


def _runs(path: Path, description: dict[str, Any], measure: str, cutoff_s: float | None) -> pd.DataFrame:
    """Every run, with an infinite runtime where it did not finish."""
    runs = read_arff(path, (*_ROW, "algorithm"), (measure, "runstatus"))
    values = numbers(path, runs, [measure])[measure]
    usable = np.isfinite(values)
    if cutoff_s is not None:
        finished = runs["runstatus"].astype(str).str.lower() == "ok"
        usable = ((usable & (values >= 0)) | ~finished) & runs["runstatus"].notna()
        runs[measure] = values.where(finished, np.inf)
    if not usable.all():
        run = runs[~usable].iloc[0]
        raise ValueError(f"{path} has no usable {measure} for {run['algorithm']!r} on {run['instance_id']!r}")
    lists = ("metainfo_algorithms", "algorithms_deterministic", "algorithms_stochastic")
    declared = {name for key in lists for name in names(description.get(key))}
    counts = runs.groupby(["instance_id", "algorithm"]).size().unstack()
    counts = counts.reindex(columns=sorted(declared.union(counts.columns)))
    for row, column in np.argwhere(counts.isna().to_numpy())[:1]:
        raise ValueError(f"{path} has no run of {counts.columns[column]!r} on {counts.index[row]!r}")
    return runs


def _default_steps(path: Path, description: dict[str, Any]) -> tuple[list[str], list[str]]:
    """The default feature steps with all that they require, and the features that they provide."""
    known = description.get("feature_steps")
    if not isinstance(known, dict) or not all(isinstance(step, dict) for step in known.values()):
        raise ValueError(f"{path}: feature_steps must map each step to what it provides")
    # These describe the algorithms, which are the same on every instance, so they are left out.
    of_algorithms = set(names(description.get("algorithm_feature_steps"))) - set(known)
    defaults = [step for step in names(description.get("default_steps")) if step not in of_algorithms]
    steps = list(dict.fromkeys(defaults or known))
    for step in steps:  # grows as requirements come to light
        if step not in known:
            raise ValueError(f"{path} uses the step {step!r}, which feature_steps does not define")
        steps += [name for name in names(known[step].get("requires")) if name not in {*steps, *of_algorithms}]
    provided = list(dict.fromkeys(name for step in steps for name in names(known[step].get("provides"))))
    if not provided:
        raise ValueError(f"{path}: the default steps provide no feature")
    return steps, provided


def _features(path: Path, provided: list[str], instances: pd.Index) -> pd.DataFrame:
    frame = read_arff(path, _ROW, provided)
    values = pd.get_dummies(frame[provided], prefix_sep="=", dtype=float).replace([np.inf, -np.inf], np.nan)
    return for_instances(path, values.groupby(frame["instance_id"]).mean(), instances)


def _costs(folder: Path, steps: list[str], instances: pd.Index) -> tuple[pd.Series, pd.Series]:
    """For each instance, the seconds that its features take, and whether computing them solves it."""
    cost, presolved = pd.Series(0.0, instances), pd.Series(False, instances)
    if (path := folder / "feature_costs.arff").exists():
        frame = read_arff(path, _ROW, steps)
        total = numbers(path, frame, steps).sum(axis=1)
        cost = for_instances(path, total.groupby(frame["instance_id"]).mean(), instances)
    if (path := folder / "feature_runstatus.arff").exists():
        frame = read_arff(path, _ROW, steps)
        solved = (frame[steps] == "presolved").any(axis=1)
        presolved = for_instances(path, solved.groupby(frame["instance_id"]).all(), instances)
    return cost, presolved


def _folds(path: Path, instances: pd.Index) -> np.ndarray:
    if not path.exists():  # the format lets a scenario leave its folds to the reader
        return np.random.default_rng(0).permutation(len(instances))[None] % 10 + 1
    frame = read_arff(path, _ROW, ["fold"]).set_index("instance_id")
    if not (numbers(path, frame, ["fold"]) % 1 == 0).all(axis=None):
        raise ValueError(f"{path} has a fold that is missing or is not a whole number")
    return np.array(
        [for_instances(path, rows["fold"], instances) for _, rows in frame.groupby("repetition")], int
    )
