"""The cognitive learning paper's three studies, with every test scored on held-out signals."""

from dataclasses import dataclass, replace

import numpy as np

from cds_agents.selection.selector import Selector
from cds_experiments.runner.imports import find_agent
from cds_gym.selection.env import AlgorithmSelectionEnv
from cds_gym.selection.modulation.data_sets import PAPER
from cds_gym.selection.modulation.recognition import Recognition
from cds_gym.selection.modulation.table import Table
from cds_gym.selection.tasks import Tasks

PROBES = 400  # held-out tasks in each test
METRICS = ("right", "best", "accuracy", "reward")
PORTFOLIOS = {"algorithms": "Algorithm", "forest": "Hyper-parameters", "all": "Both at once"}
LEARNERS = ("cognitive-learning", "meta-learning-online", "linucb")
REFERENCES = ("single-best", "random")
CHANGES = (3, 11)  # the first tests with the new priority and with the new data set
META_EXAMPLES = (10, 20, 100)  # for each data set
WRONG_SHARES = (0.0, 0.1, 0.3)


@dataclass(frozen=True)
class Phase:
    """A number of cases on some of the paper's data sets. `time_first=None` mixes both priorities."""

    cases: int
    data_sets: tuple[str, ...] = tuple(PAPER)
    time_first: bool | None = None


@dataclass(frozen=True)
class Curriculum:
    """Labelled cases to start from, then tests. After each test but the last, its phase is played."""

    taught: Phase
    tests: tuple[Phase, ...]
    wrong_labels: float = 0.0


def self_learning(examples: int = 10) -> Curriculum:
    """Section III-A, which counts cases for each of the five data sets."""
    return Curriculum(Phase(5 * examples), tuple(Phase(5 * cases) for cases in (10, 10, 30, 40, 200, 200)))


def change(seed: int) -> Curriculum:
    """Section III-B: the priority changes at test 3 and the data set at test 11.

    The paper does not name the new data set, so seeds take turns. Dataset 2 is left out: at −16 dB most
    choices are within measuring error of each other, which would flatter every agent.
    """
    before = Phase(20, ("dataset1",), time_first=True)
    new_task = replace(before, time_first=False)
    new_data = replace(new_task, data_sets=(f"dataset{3 + seed % 3}",))
    tests = [
        before if test < CHANGES[0] else new_task if test < CHANGES[1] else new_data for test in range(1, 21)
    ]
    return Curriculum(replace(before, cases=100), tuple(tests))


def bad_labels(share: float) -> Curriculum:
    """Section III-C: `share` of the starting labels name a wrong choice."""
    return Curriculum(Phase(100), (Phase(50),) * 10, share)


def _draw(workload: Recognition, phases: list[Phase], rng: np.random.Generator) -> Tasks:
    rows, time_first = [], []
    for phase in phases:
        rows.append(
            rng.choice(np.concatenate([workload.named(name) for name in phase.data_sets]), phase.cases)
        )
        time_first.append(rng.random(phase.cases) < (0.5 if phase.time_first is None else phase.time_first))
    deadlines_s = workload.draw_deadlines(rng, sum(map(len, rows)))
    return workload.tasks(np.concatenate(rows), np.concatenate(time_first), deadlines_s)


def _labels(tasks: Tasks, study: Curriculum, rng: np.random.Generator) -> np.ndarray:
    """The best choices, with the study's share changed to ones that are wrong beyond measuring error."""
    count = study.taught.cases
    labels, wrong = tasks.rewards[:count].argmax(axis=1), ~tasks.right[:count]
    for case in rng.permutation(np.flatnonzero(wrong.any(axis=1)))[: round(study.wrong_labels * count)]:
        labels[case] = rng.choice(np.flatnonzero(wrong[case]))
    return labels


def _score(probes: Tasks, weights: np.ndarray) -> list[float]:
    """The METRICS of a policy that gives these weights to the choices."""
    outcomes = probes.right, probes.best, probes.performance, probes.rewards
    return [float((values * weights).sum(axis=1).mean()) for values in outcomes]


def _play(env: AlgorithmSelectionEnv, agent: Selector, observation: np.ndarray, steps: int) -> np.ndarray:
    for _ in range(steps):
        observation, reward, _, ended, _ = env.step(agent.predict(observation, state=())[0])
        agent.observe(np.array([reward]), observation[None], np.array([ended]))
    return observation


def run_study(
    table: Table, portfolio: str, study: Curriculum, name: str, seed: int, split: str = "test"
) -> dict[str, np.ndarray]:
    """One agent's `scores` [tests, METRICS], and the share of taught labels that are `wrong` at each test.

    The agent plays tasks of the training split. A test asks for its choices on tasks of `split`, and it
    learns nothing from them. With one seed, all agents meet the same tasks, labels and tests.
    """
    env = AlgorithmSelectionEnv(table, "train", portfolio)
    probe_rng, task_rng, label_rng = np.random.default_rng(seed).spawn(3)
    held_out = Recognition(table, split, portfolio)
    probes = [_draw(held_out, [replace(phase, cases=PROBES)], probe_rng) for phase in study.tests]
    tasks = _draw(Recognition(table, "train", portfolio), [study.taught, *study.tests], task_rng)
    choices = np.eye(len(env.rules.choices))
    if name in REFERENCES:
        weights = choices.mean(axis=0) if name == "random" else choices[tasks.rewards.mean(axis=0).argmax()]
        return {"scores": np.array([_score(probe, weights) for probe in probes])}

    agent: Selector = find_agent(name)(env, seed)
    labels = _labels(tasks, study, label_rng)
    observation, _ = env.reset(options={"tasks": tasks})
    for label in labels:
        observation = env.step(label)[0]
    agent.teach(tasks.observations[: len(labels)], labels)
    agent.evaluate_past = env.evaluate_past
    scores, wrong = [], []
    for number, (phase, probe) in enumerate(zip(study.tests, probes, strict=True), 1):
        scores.append(_score(probe, choices[agent.scores(probe.observations).argmax(axis=1)]))
        wrong.append(1 - tasks.right[np.arange(len(labels)), agent.cases.labels()[: len(labels)]].mean())
        if number < len(probes) and not agent.frozen:
            observation = _play(env, agent, observation, phase.cases)
    return {"scores": np.array(scores), "wrong": np.array(wrong)}


def run_studies(table: Table, portfolio: str, seed: int, quick: bool) -> dict[str, np.ndarray]:
    """Every study and agent for one seed, under the keys "study/agent/array"."""

    def shortened(study: Curriculum) -> Curriculum:
        return replace(study, tests=study.tests[:4]) if quick else study

    everyone = (*LEARNERS, "meta-learning", *REFERENCES)
    plan = [("change", name, name, change(seed)) for name in everyone]
    plan += [("self", name, name, shortened(self_learning())) for name in (*LEARNERS, *REFERENCES)]
    plan += [
        ("self", f"meta-learning ({n})", "meta-learning", shortened(self_learning(n))) for n in META_EXAMPLES
    ]
    plan += [
        (f"wrong {share:.0%}", name, name, shortened(bad_labels(share)))
        for share in WRONG_SHARES
        for name in everyone
    ]
    return {
        f"{title}/{label}/{key}": values
        for title, label, name, study in plan
        for key, values in run_study(table, portfolio, study, name, seed).items()
    }
