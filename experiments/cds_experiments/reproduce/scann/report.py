"""`cds-gym reproduce scann`: growing Voronoi cells as a perceptor and as an agent's states."""

from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path

import pandas as pd

from cds_experiments.experiment import AgentSpec, EnvSpec, Experiment, run_experiment
from cds_experiments.report import write_report
from cds_experiments.report.comparison import FORMATS
from cds_experiments.report.figures import agent_styles, learning_curves
from cds_experiments.report.html_page import Page
from cds_experiments.reproduce.scann import figures, scenes
from cds_experiments.reproduce.scann.receivers import VORONOI
from cds_experiments.reproduce.scann.sweeps import CHANNELS, FIBRE, ChannelStudy, best
from cds_experiments.runner.folder import claim, piece
from cds_gym._support.progress import track

CONTROL = ("FiberOFDM-v0", "NGNLE-v0")
ERRORS = dict.fromkeys(("grid error", "Voronoi error", "validation error", "test error"), ".4f")


@dataclass(frozen=True)
class Effort:
    """How much is measured. Training sets and held-out sets are counted in frames of 126 symbols."""

    sizes: tuple[int, ...]
    headline_sizes: tuple[int, int]  # two of `sizes`
    held_out: int
    repeats: int
    steps: int
    seeds: int
    rivals: tuple[str, ...] = ("cds", "ppo", "dqn", "fixed", "random")


FULL = Effort((8, 32, 256, 3175), (32, 3175), held_out=800, repeats=5, steps=100_000, seeds=3)
QUICK = Effort((8, 32), (8, 32), held_out=200, repeats=2, steps=10_000, seeds=1)


def reproduce(out: str | Path, effort: Effort = FULL) -> tuple[Path, list[str]]:
    """Write or resume the report under `out`, and return its path and its findings."""
    with claim(out, "reproduce scann", asdict(effort)) as folder:
        summary = (
            "The parts of “Self-organized Cognitive Algebraic Neural Network” (Sen, 2020) that define an "
            "algorithm, at work. That paper describes no experiment, so the comparisons are this suite's."
        )
        page = Page(folder, "SCANN: growing Voronoi cells", summary)
        findings = [
            *add_receivers(page, effort),
            *add_drift(page),
            *add_cells(page),
            *add_agents(page, effort),
        ]
        return page.write(), findings


def add_receivers(page: Page, effort: Effort) -> list[str]:
    """Error against cells and against training size, and the Voronoi perceptor against the tuned grid."""
    studies = [ChannelStudy(page.folder, channel, effort.held_out) for channel in CHANNELS]
    cases = list(product(studies, effort.sizes))
    sweep = pd.concat([study.sweep(size) for study, size in track(cases, "receivers")], ignore_index=True)
    pairs = list(product(studies, effort.headline_sizes, (1, 3)))
    duels = [
        study.duel(size, focus, effort.repeats) for study, size, focus in track(pairs, "fresh training sets")
    ]
    findings = [
        f"On {duel['channel']} with {duel['symbols']:,} training symbols, {duel['Voronoi cells']:,} Voronoi "
        f"cells make {duel['ratio']:.2f} times the errors of the best grid, which has {duel['grid cells']:,}."
        for duel in duels
        if duel["focus up to"] == 3
    ]

    page.heading("Against the grid")
    page.text(" ".join(findings), highlight=True)
    page.text(
        f"Errors are symbol error rates on {effort.held_out} test frames. Settings are chosen on as many "
        "validation frames. volterra is the preset at memory 1 and its nominal noise. The fibre is the "
        f"default link at {FIBRE['rate_gbps']} Gb/s and {FIBRE['power_dbm']} dBm, by real propagation."
    )
    caption = (
        "The best grid under a million cells, and the best Voronoi perceptor with at most a tenth as many "
        f"(or 25). Means, and the worst ratio, over {effort.repeats} fresh training sets."
    )
    page.table(
        "against-the-grid", pd.DataFrame(duels), caption, ERRORS | {"ratio": ".2f", "worst ratio": ".2f"}
    )

    headline = sweep[sweep.symbols.isin([duel["symbols"] for duel in duels])]
    page.heading("Against other receivers, at focus 1 or less")
    caption = "k-means and nearest neighbours borrow the Voronoi perceptor's lag weights, unless marked."
    page.figure("error-against-cells", figures.against_cells(headline[headline.focus <= 1]), caption)
    caption = "Each method at its best setting for each size. The sequence perceptor has no cells."
    page.figure("error-against-size", figures.against_size(sweep[sweep.focus <= 1]), caption)
    chosen = best(headline[headline.focus <= 1], "channel", "symbols", "method")
    page.table("best-settings", chosen, "Each method's best setting, on one training set.", ERRORS)

    page.heading("Focus 2 and 3")
    deeper = best(headline[headline.method == VORONOI], "channel", "symbols", "focus")
    caption = (
        "The Voronoi perceptor's best size at each focus. The paper's grid has 74,649,600 cells at focus 2."
    )
    page.table("focus", deeper.drop(columns=["method", "setting"]), caption, ERRORS)
    return findings


def add_drift(page: Page) -> list[str]:
    """Recovery after a jump and during a slow turn of the carrier phase."""
    measured = piece(page.folder, "drift", lambda: {"errors": [*map(scenes.follow, scenes.DRIFTS.values())]})
    errors = dict(zip(scenes.DRIFTS, measured["errors"], strict=True))
    table = pd.DataFrame(
        {"receiver": scenes.LEARNERS, "before": measured["errors"][0, :, : scenes.CALM_BLOCKS].mean(axis=1)}
        | {f"after {drift}": rows[:, -10:].mean(axis=1) for drift, rows in errors.items()}
    )
    before, jumped, turned = table.iloc[:, 1:].to_numpy().T
    finding = (
        f"The Voronoi perceptor's error is {before[0]:.4f} before the phase drifts, {jumped[0]:.4f} after a "
        f"jump with labels, and {turned[2]:.4f} after a slow turn with none; frozen, it is {turned[4]:.2f}."
    )
    page.heading("Drift")
    page.text(finding, highlight=True)
    caption = f"volterra at focus 1, in blocks of {scenes.BLOCK_FRAMES} frames. The grid never forgets."
    page.figure("drift", figures.recovery(errors), caption)
    caption = "Symbol error rate before the drift, and on the last ten blocks."
    page.table("drift", table, caption, dict.fromkeys(table.columns[1:], ".4f"))
    return [finding]


def add_cells(page: Page) -> list[str]:
    """The cells on a constellation and on two spirals."""
    pictured, accuracy = scenes.fitted_scenes()
    finding = f"Trained on 4,000 points of two spirals, it decides {accuracy:.2%} of 50,000 others correctly."
    page.heading("The cells")
    page.text(finding, highlight=True)
    caption = "Focus 0. Colours are decisions, large dots are centres, and thin lines are the mesh."
    page.figure("cells", figures.cell_pictures(pictured), caption)
    return [finding]


def add_agents(page: Page, effort: Effort) -> list[str]:
    """`scann` beside its rivals on the control environments, and beside `random` on CartPole."""
    agents = [AgentSpec(name, environments=None if name == "random" else CONTROL) for name in effort.rivals]
    experiment = Experiment(
        [EnvSpec(name) for name in (*CONTROL, "CartPole-v1")],
        [AgentSpec("scann"), *agents],
        effort.steps,
        effort.seeds,
        title="SCANN beside other agents",
    )
    results = run_experiment(experiment, page.folder / "agents")
    write_report(results)
    page.heading("The agent")
    page.text(
        "agents/report.html has the details, and agents/tensorboard the counts of cliques and cavities."
    )
    findings, styles = [], agent_styles(agent.title for agent in experiment.agents)
    for standings in results.standings:
        ranking, spec = standings.ranking, FORMATS[standings.metric_name]
        findings.append(
            f"{standings.verdict()} scann reaches {standings.score('scann').estimate:{spec}} and "
            f"clearly beats {', '.join(ranking.beaten_by('scann')) or 'none'}."
        )
        table = standings.table()
        table["scann's lead"] = [ranking.differences.get(("scann", agent)) for agent in table.agent]
        page.heading(standings.title, 3)
        page.text(findings[-1], highlight=True)
        caption = "Means and paired differences, with 95% intervals over seeds and episodes."
        page.table(standings.title, table, caption, standings.formats | {"scann's lead": spec})
        page.figure(standings.title, learning_curves(standings, styles))
    return findings
