"""Algorithm 1 on the paper's link: the perceptor's half (lines 2 to 15), around the shared `Executive`."""

from dataclasses import dataclass

import numpy as np

from cds_agents.link.executive import Executive, Mode, Percept
from cds_experiments.reproduce.fiber.study import PERCEPTORS, Measurements, Model
from cds_gym.control.rules import ControlRules
from cds_gym.fiber.env import RATES_GBPS, START_GBPS
from cds_gym.perception import ModelLibrary
from cds_gym.spec import HOLD, LOWER_FOCUS, RAISE_FOCUS

RULES = ControlRules(RATES_GBPS, START_GBPS, "Gb/s")


@dataclass(frozen=True)
class Cycle:
    """One perception-action cycle."""

    number: int
    rate: float
    focus: int
    previous: Model | None  # the library's best model before this cycle; None is the conventional receiver
    previous_errors: np.ndarray
    fresh: Model | None  # None if the block gave no labels to fit one on
    errors: np.ndarray  # of the fresh model if there is one
    decoded: bool
    mode: Mode
    reward: float
    virtual: np.ndarray  # rate, predicted error rate and internal reward: now, and for each virtual action
    seconds: float  # of perception, without propagation


@dataclass(frozen=True)
class Trajectory:
    """The cycles of one perceptor."""

    kind: str
    cycles: list[Cycle]

    @property
    def steady(self) -> bool:
        """Whether the executive came to rest."""
        return self.cycles[-1].mode is Mode.STEADY

    @property
    def end(self) -> Cycle:
        """The last cycle that decoded."""
        return next(cycle for cycle in reversed(self.cycles) if cycle.decoded)

    def first_visits(self) -> list[Cycle]:
        """The first cycle at each rate and focus level."""
        first = {(cycle.rate, cycle.focus): cycle for cycle in reversed(self.cycles)}
        return sorted(first.values(), key=lambda cycle: cycle.number)


def run_cycles(study: Measurements, kind: str) -> Trajectory:
    """Run until steady state or the study's limit on cycles, and save the model library."""
    rules = ControlRules(RATES_GBPS, START_GBPS, "Gb/s", max_focus=PERCEPTORS[kind]().max_focus)
    executive, library = Executive(rules), ModelLibrary()
    index, focus, assurance = RATES_GBPS.index(START_GBPS), 0, None
    cycles: list[Cycle] = []
    for number in range(1, study.sizes.most_cycles + 1):
        rate, threshold = RATES_GBPS[index], float(rules.threshold(focus))
        previous, fresh, seconds = _perceive(study, library, study.model(kind, rate, focus), threshold)
        errors = study.score(fresh or previous, rate)["errors"]
        decoded = bool(fresh and errors.mean() < threshold)

        if fresh:
            reading = {name: float(value) for name, value in study.reading(fresh, rate).items()}
            now, seconds = 1 - reading["doubt"], seconds + reading["seconds"]
            error, near, far, spread = (reading[name] for name in ("error", "near", "far", "spread"))
            percept = Percept(index, focus, decoded, error, near, far, spread, now, now - (assurance or now))
            assurance = now
        else:
            # With no labels there is nothing to predict from, and the executive only backs off.
            percept = Percept(index, focus, False, float(errors.mean()), np.nan, np.nan, np.nan, np.nan)
        action = executive.decide(percept)
        prospects = executive.prospects if decoded else []
        virtual = np.array([(p.rate, p.error, executive.internal_reward(p)) for p in prospects])
        outcome = (errors, decoded, executive.mode, executive.reward, virtual, seconds)
        cycles.append(
            Cycle(number, rate, focus, previous, study.score(previous, rate)["errors"], fresh, *outcome)
        )

        if executive.mode is Mode.STEADY and action == HOLD:
            break
        if action in (RAISE_FOCUS, LOWER_FOCUS):
            focus += 1 if action == RAISE_FOCUS else -1
        else:
            index += action - HOLD
    library.save(study.folder / f"{kind}-models.npz")
    return Trajectory(kind, cycles)


def _perceive(
    study: Measurements, library: ModelLibrary, own: Model, threshold: float
) -> tuple[Model | None, Model | None, float]:
    """Lines 3 to 14: the model that decides first, the rate's own if it has one now, and the seconds."""
    if library.get(own.rate, own.focus) is not None:
        return own, own, 0.0
    stand_in = library.previous(own.rate, own.focus)
    previous = None if stand_in is None else study.model(own.kind, stand_in[0], stand_in[1].focus)
    first_try = study.score(previous, own.rate)
    decoded_before = any(library.get(own.rate, focus) is not None for focus in range(own.focus))
    if not decoded_before and first_try["errors"].mean() >= threshold:
        return previous, None, float(first_try["seconds"])
    perceptor, fitting = study.fitted(own)
    library.add(own.rate, perceptor)
    return previous, own, float(first_try["seconds"]) + fitting
