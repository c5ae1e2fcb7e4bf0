"""Tuning any agent on any environment by Taguchi's method, on validation episodes."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit

from cds_experiments.analysis import interval, paired_difference
from cds_experiments.experiment import AgentSpec, EnvSpec, Experiment, Results, run_experiment, run_planned
from cds_experiments.report.html_page import Page
from cds_experiments.report.taguchi import (
    FORMATS,
    add_study,
    confirmation_frame,
    level_text,
    settings_at,
    settings_text,
)
from cds_experiments.runner.folder import claim, first_change, fresh_folder
from cds_experiments.runner.jobs import plan
from cds_experiments.runner.specs import as_data, file_name
from cds_experiments.taguchi import Study, full_factorial, orthogonal_array
from cds_gym._support.checks import one_of, whole
from cds_gym._support.storage import atomic

Levels = tuple[int, ...]
SETTINGS_FILE = "best.toml"


@dataclass(frozen=True)
class Tuning:
    """What to tune: `factors` gives the levels of each setting of the agent, and `fixed` its other settings.

    A trial is a row of the smallest orthogonal array that fits, or with `full` any combination of levels.
    Each is run from `seeds` seeds. The response is `metric`, a column of the runner's results.
    """

    environment: EnvSpec
    agent: str
    factors: Mapping[str, Sequence[Any]]
    fixed: Mapping[str, Any] = field(default_factory=dict)
    steps: int = 20_000
    seeds: int = 3
    episodes: int = 100
    metric: str = "mean_return"
    goal: str = "larger"
    full: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "factors", as_data("factors", self.factors))
        object.__setattr__(self, "fixed", as_data("the fixed settings", self.fixed))
        object.__setattr__(self, "seeds", whole("seeds", self.seeds, 1, 1000))
        one_of("goal", self.goal, ("larger", "smaller"))
        if not self.factors:
            raise ValueError("give at least one factor, such as learning_rate=3e-4,1e-3,3e-3")
        for name, levels in self.factors.items():
            if not isinstance(levels, list) or not 2 <= len(set(map(level_text, levels))) == len(levels):
                raise ValueError(f"factor {name} needs two or more levels that all differ, not {levels!r}")
            if name in self.fixed:
                raise ValueError(f"{name} is both a factor and a fixed setting")
        try:
            tomlkit.dumps({**self.factors, **self.fixed})
        except ValueError as error:
            raise ValueError(f"a settings file cannot hold one of the values: {error}") from error

    def design(self) -> tuple[str, np.ndarray]:
        """The design's name, and its levels as [trials, factors]."""
        counts = [len(levels) for levels in self.factors.values()]
        return ("full factorial", full_factorial(counts)) if self.full else orthogonal_array(counts)

    def settings(self, levels: Sequence[int]) -> dict[str, Any]:
        """The agent's settings at one level of each factor."""
        return {**self.fixed, **settings_at(self.factors, levels)}

    def experiment(self, trials: Mapping[str, Levels], first_seed: int = 0) -> Experiment:
        """The runs of some trials, each under its label."""
        agents = [AgentSpec(self.agent, self.settings(levels), label) for label, levels in trials.items()]
        counts = self.steps, self.seeds, self.episodes
        return Experiment(
            [self.environment], agents, *counts, "validation", curve_episodes=0, first_seed=first_seed
        )

    def responses(self, results: Results) -> np.ndarray:
        """The metric of each run, as [trials, seeds]."""
        runs = results.runs[results.runs["variant"] == ""].drop(columns="seed").select_dtypes("number")
        one_of("metric", self.metric, [name for name, values in runs.items() if np.isfinite(values).all()])
        return runs[self.metric].to_numpy(float).reshape(-1, self.seeds)


@dataclass(frozen=True)
class Tuned:
    """The outcome. `confirmed` holds the predicted best's and the best trial's responses on fresh seeds.

    `scores` holds the same runs episode by episode.
    """

    tuning: Tuning
    folder: Path
    study: Study
    confirmed: dict[Levels, np.ndarray]
    scores: dict[Levels, np.ndarray]

    @property
    def levels(self) -> Levels:
        """The predicted best, unless the best trial confirmed better: main effects miss interactions."""
        sign = 1 if self.tuning.goal == "larger" else -1
        return max(self.confirmed, key=lambda levels: sign * self.confirmed[levels].mean())

    @property
    def settings(self) -> dict[str, Any]:
        """The chosen levels and the fixed settings, as in the settings file."""
        return self.tuning.settings(self.levels)

    def findings(self) -> list[str]:
        """The outcome in a few sentences."""
        best, factors = self.study.predicted_best(), self.tuning.factors
        predicted, confirmed = self.study.predict(best)[0], interval(self.scores[best])
        error = f" ({(confirmed.estimate - predicted) / abs(predicted):+.1%})" if predicted else ""
        findings = [
            f"Predicted best: {settings_text(factors, best)}, with a {self.tuning.metric} of "
            f"{predicted:.4g}. Runs from fresh seeds give {confirmed:.4g}{error}."
        ]
        if self.levels != best:
            lead = paired_difference(self.scores[self.levels], self.scores[best], len(self.study.design))
            clearly = "clearly" if lead.low > 0 or lead.high < 0 else "but not clearly so"
            findings.append(
                f"The best trial, {settings_text(factors, self.levels)}, confirms better, {clearly}: it "
                f"differs by {lead:+.3g}. {SETTINGS_FILE} holds it."
            )
        return findings


def tune(
    tuning: Tuning, out: str | Path | None = None, scheduler: str | None = None, jobs: int | None = None
) -> Tuned:
    """Run the trials and the confirmation, and write best.toml and report.html. It resumes in `out`."""
    name, design = tuning.design()
    trials = tuning.experiment({f"trial {row + 1}": tuple(levels) for row, levels in enumerate(design)})
    planned = plan(trials)
    out = Path(out or fresh_folder(file_name(f"tune-{tuning.agent}")))
    # The factors' order decides their columns, so it is recorded too.
    manifest = asdict(tuning) | {"factor_order": list(tuning.factors)}
    with claim(out, "tune", manifest, partial(_conflict, out)) as folder:
        responses = tuning.responses(run_planned(trials, planned, folder / "trials", scheduler, jobs))
        study = Study(design, responses, tuning.goal)
        finalists = {study.best_trial(): "best trial"} | {study.predicted_best(): "predicted best"}
        labelled = {label: levels for levels, label in reversed(finalists.items())}
        confirmation = tuning.experiment(labelled, first_seed=tuning.seeds)
        results = run_experiment(confirmation, folder / "confirmation", scheduler, jobs)
        confirmed = dict(zip(labelled.values(), tuning.responses(results), strict=True))
        scores = {
            levels: results.standings[0].scores(label, tuning.metric) for label, levels in labelled.items()
        }
        tuned = Tuned(tuning, folder, study, confirmed, scores)
        _write(tuned, name)
    return tuned


def _conflict(out: Path, old: dict[str, Any], new: dict[str, Any]) -> str | None:
    """A misspelt metric shows only when the trials are done, so it may be put right without losing them."""
    excused = {} if (out / "confirmation").exists() else {"metric": new["metric"]}
    return first_change(old | excused, new)


def _write(tuned: Tuned, design_name: str) -> None:
    tuning, study = tuned.tuning, tuned.study
    runs = (len(study.design) + len(tuned.confirmed)) * tuning.seeds
    summary = (
        f"{len(study.design)} trials ({design_name}) and their confirmation: {runs} runs of up to "
        f"{tuning.steps:,} training steps, each scored on {tuning.episodes} validation episodes."
    )
    text = f"# {summary}\n{tomlkit.dumps({tuning.agent: tuned.settings})}"
    with atomic(tuned.folder / SETTINGS_FILE) as draft:
        draft.write_text(text, encoding="utf-8")

    page = Page(tuned.folder, f"Tuning {tuning.agent} on {tuning.environment.title}", summary)
    for finding in tuned.findings():
        page.text(finding, highlight=True)
    add_study(page, study, tuning.factors, tuning.metric)
    page.heading("Confirmation")
    caption = "The predicted best, then the best trial if it is another, from seeds that no trial used."
    page.table("confirmation", confirmation_frame(study, tuning.factors, tuned.confirmed), caption, FORMATS)
    page.heading("Settings file")
    page.text(f"Pass {SETTINGS_FILE} to cds-gym compare with --settings.")
    page.code(text)
    page.write()
