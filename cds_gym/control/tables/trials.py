"""The same random cycles at every fidelity, to check the cheap ones against the truth."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cds_gym._support.threads import thread_map
from cds_gym.control.loop import Loop
from cds_gym.control.setup import Setup
from cds_gym.spec import HOLD

_JUMP_SHARE = 0.25  # of the trials, where the model comes from another link altogether
_CANDIDATES = 60  # drawn for each trial that is wanted


class Trials(NamedTuple):
    """Pairs of states: the cycle that gave the model its labels, and the cycle that is scored."""

    before: np.ndarray
    now: np.ndarray

    @property
    def starved(self) -> np.ndarray:
        """Whether the model has only the training frames."""
        return self.now["history"] & 1 == 0


class Samples(NamedTuple):
    """Repeats of each trial at one fidelity."""

    errors: np.ndarray  # [trials, repeats]
    observations: np.ndarray  # [trials, repeats, fields]


def draw_trials(setup: Setup, count: int, error_range: tuple[float, float], seed: int) -> Trials:
    """Up to `count` random links, settings and commands for which the table gives an error in `error_range`.

    Half have a starved model.
    """
    rng, loop = np.random.default_rng(seed), Loop(setup, "table", _CANDIDATES * count)
    size = len(loop.states)
    for row, start in enumerate(rng.integers(2**62, size=size).tolist()):
        loop.rewind(row, start)
    loop.step(np.full(size, HOLD))
    loop.constants["cycles"] = 3
    loop.states["setting"] = rng.integers(len(loop.settings), size=size)
    loop.step(np.full(size, HOLD))
    before = loop.states.copy()
    before["model_noise"], before["model_memory"], before["history"] = before["noise"], before["memory"], 1

    loop.constants["jump_probability"] = _JUMP_SHARE if setup.scenario.jump_probability else 0
    loop.step(rng.integers(loop.commands, size=size))
    states = loop.states
    states["history"] = rng.integers(2, size=size)
    errors = sample_table(setup, Trials(before, states), 8, seed).errors.mean(axis=1)
    chosen = np.flatnonzero((errors > error_range[0]) & (errors < error_range[1]))[:count]
    return Trials(before[chosen], states[chosen])


def sample_table(setup: Setup, trials: Trials, repeats: int, seed: int) -> Samples:
    """Repeats of each trial at `table` fidelity."""
    loop, rng = Loop(setup, "table", 1), np.random.default_rng([seed, 1])
    before, now = (np.repeat(states, repeats) for states in trials)
    for states in (before, now):
        states["key"] = rng.integers(2**63, size=len(states))
        loop.look_up(states)
    return _settled(loop, before, now, repeats)


def sample_live(
    setup: Setup, fidelity: str, trials: Trials, repeats: int, seed: int, advance: Callable[[], None]
) -> Samples:
    """Two or more repeats of each trial, with real blocks and a real perceptor."""
    loop = Loop(setup, fidelity, 1)
    before, now = (np.repeat(states, repeats) for states in trials)

    def run(trial: int) -> None:
        rng, rows = np.random.default_rng([seed, 2, trial]), range(trial * repeats, (trial + 1) * repeats)
        earlier = [loop.send(before[row], rng, side=0) for row in rows]
        known = setup.rules.training_frames if trials.starved[trial] else setup.rules.frames
        for repeat, row in enumerate(rows):
            loop.measure(before[row], earlier[repeat - 1], earlier[repeat])
            sent, received = earlier[repeat]
            loop.measure(now[row], (sent[:known], received[:known]), loop.send(now[row], rng, side=1))
        advance()

    thread_map(run, range(len(trials.now)))
    return _settled(loop, before, now, repeats)


def _settled(loop: Loop, before: np.ndarray, now: np.ndarray, repeats: int) -> Samples:
    loop.settle(before)
    now["assurance"] = before["assurance"]
    outcome = loop.settle(now)
    shape = (len(now) // repeats, repeats)
    return Samples(outcome.info["ber"].reshape(shape), outcome.observations.reshape(*shape, -1))
