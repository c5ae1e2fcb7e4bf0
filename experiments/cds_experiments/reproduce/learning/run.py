"""`cds-gym reproduce learning`: cognitive learning for algorithm and hyper-parameter selection."""

from functools import partial
from pathlib import Path

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from cds_experiments.report.html_page import Page
from cds_experiments.reproduce.learning.aslib import SELECTORS, cross_validate, training_steps
from cds_experiments.reproduce.learning.report import Outcomes, fill
from cds_experiments.reproduce.learning.studies import PORTFOLIOS, run_studies
from cds_experiments.runner.folder import claim, fresh_folder, piece
from cds_gym._support.progress import track
from cds_gym.selection.aslib.scenario import Scenario, read_aslib
from cds_gym.selection.modulation.data_sets import PAPER
from cds_gym.selection.modulation.table import SHIPPED, Table
from cds_gym.selection.rules import SPLITS

FULL, QUICK = (12, list(PORTFOLIOS)), (3, ["algorithms", "forest"])  # seeds and portfolios
SUMMARY = (
    "A reproduction of “A Unified Cognitive Learning Framework for Adapting to Dynamic Environment and "
    "Tasks”. The paper names no classifiers, features or network, so those are this suite's. Agents learn on "
    "the training split, with four offline evaluations for each, and every test is on signals of the test "
    "split. A selection is right if it meets the deadline and is within measuring error of the best; the "
    "strict figure counts the best alone. Brackets hold 95% intervals over seeds, on one table."
)


def reproduce(
    out: Path | None, quick: bool = False, aslib: Path | None = None, table_path: Path | None = None
) -> tuple[Path, list[str]]:
    """Write the report under `out`, or a new folder, and return its path and its findings."""
    table = _read_table(table_path or SHIPPED)
    scenarios = [] if aslib is None else _read_scenarios(aslib)
    seeds, portfolios = QUICK if quick else FULL
    settings = {"quick": quick, "seeds": seeds, "table": joblib.hash(vars(table))}
    with (
        claim(out or fresh_folder("learning"), "reproduce learning", settings) as folder,
        threadpool_limits(1),
    ):
        jobs = [(portfolio, seed) for portfolio in portfolios for seed in range(seeds)]
        runs = {
            (portfolio, seed): piece(
                folder, f"{portfolio}-{seed}", partial(run_studies, table, portfolio, seed, quick)
            )
            for portfolio, seed in track(jobs, "the three studies")
        }
        outcomes: Outcomes = {
            portfolio: {
                key: np.array([runs[portfolio, seed][key] for seed in range(seeds)]) for key in runs[jobs[0]]
            }
            for portfolio in portfolios
        }
        gaps = [(scenario, _cross_validate(folder, scenario, quick)) for scenario in scenarios]
        page = Page(folder, "Cognitive learning", SUMMARY)
        findings = fill(page, table, outcomes, gaps)
        return page.write(), findings


def _read_table(path: Path) -> Table:
    table = Table.load(path)
    held = set(zip(table.split.tolist(), table.name.tolist(), strict=True))
    if absent := [name for split in SPLITS for name in PAPER if (split, name) not in held]:
        raise ValueError(
            f"{path} lacks the paper's {absent[0]}: measure RadioML's 11 modulations, without --quick"
        )
    return table


def _read_scenarios(folder: Path) -> list[Scenario]:
    described = [*folder.glob("description.txt")] or sorted(folder.glob("*/description.txt"))
    return [read_aslib(path.parent) for path in described] or [read_aslib(folder)]


def _cross_validate(folder: Path, scenario: Scenario, quick: bool) -> dict[str, np.ndarray]:
    """Each agent's choices, [seeds, instances]."""
    steps = training_steps(scenario) // (4 if quick else 1)
    jobs = [(name, seed) for name in SELECTORS for seed in range(1 if quick else 3)]
    choices: dict[str, list[np.ndarray]] = {}
    for name, seed in track(jobs, scenario.name):
        work = partial(cross_validate, scenario, name, seed, steps)
        file = f"aslib-{joblib.hash(vars(scenario))}-{name}-{seed}"
        choices.setdefault(name, []).append(piece(folder, file, work)["choices"])
    return {name: np.array(rows) for name, rows in choices.items()}
