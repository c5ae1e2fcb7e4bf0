"""The sequence perceptor's inner loops: a filter along time, and forward-backward on a pruned trellis."""

# Numba's stubs count an intrinsic's typing context among its arguments, and its integers are all one kind.
# mypy: disable-error-code="call-arg, assignment"

from typing import NamedTuple

import numpy as np

from cds_gym._support.kernels import inline, kernel, lean_kernel
from cds_gym._support.lanes import (
    Lanes,
    first_at_least,
    if_greater,
    largest,
    list_at_least,
    loader,
    maximum,
    splatter,
    store,
    total,
)
from cds_gym.perception.base import MAX_FOCUS

WIDTH = 16  # states that the loops handle as one vector
load, splat = loader(WIDTH), splatter(WIDTH)

MAX_STATES = 64
BEAM = 1e-4  # a state lives on while its probability is at least this share of the best one's
_BLOCK = 8  # frames advance side by side, so that the processor overlaps their chains of dependent steps
_ONE = np.uint64(1)
_LIMIT = 1e5  # filtered samples are clipped here, in units of the noise, to keep likelihoods above zero


class Trellis(NamedTuple):
    """A model for frames of one length, in units of the whitened noise.

    `lanes` is the number of states padded to whole vectors. State number `states` stands for "before the
    frame". The tuples' lengths are known when compiling, which unrolls the loops over them.
    """

    centres: np.ndarray  # [time, axes, lanes]: what the present state adds to the mean
    echoes: np.ndarray  # [time, lags, states + 1, axes]: what an earlier one adds
    pairs: np.ndarray  # [lags or fewer, axes, states + 1, lanes]: what the two add together
    slopes: np.ndarray  # [axes, lanes]: the present state's gain on the look-ahead term
    priors: np.ndarray  # [states + 1, lanes]: transition priors times the density's normaliser
    pair_precision: np.ndarray  # [states + 1, lanes]
    time_precision: np.ndarray  # [time]
    members: np.ndarray  # [situations or 0, lanes]: which states end in each situation
    skew: tuple[np.float32, ...]  # for each axis
    weights: tuple[np.float32, ...]  # of the powers in density.POWERS
    groups: tuple[int, ...]  # the first state of each vector
    memoryless: bool


def padded(array: np.ndarray) -> np.ndarray:
    """`array` as float32, with zeros that fill its last axis to whole vectors."""
    size = array.shape[-1]
    result = np.zeros((*array.shape[:-1], size + -size % WIDTH), np.float32)
    result[..., :size] = array
    return result


@kernel
def filter_frames(samples: np.ndarray, origin: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """out[o, f, n] = Σ taps[o, a, k, n] · (samples[f, n + k − reach, a] − origin[a]), with time padded."""
    frames, time, axes = samples.shape
    outputs, _, span, width = taps.shape
    out = np.empty((outputs, frames, width), np.float32)
    rows = np.zeros((axes, width + span), np.float32)
    for f in range(frames):
        for a in range(axes):
            for n in range(time):
                rows[a, np.uint64(n + span // 2)] = samples[f, n, a] - origin[a]
        for o in range(outputs):
            for n in range(0, width, WIDTH):
                value = splat(0)
                for a in range(axes):
                    for k in range(span):
                        value = value + load(taps, (o, a, k, n)) * load(rows, (a, n + k))
                store(out, (o, f, n), maximum(if_greater(value, _LIMIT, _LIMIT, value), -_LIMIT))
    return out


class _Lattice(NamedTuple):
    """What the search knows of a block of frames. A position's live states are those that enter it."""

    live_count: np.ndarray  # [time + 1, block]
    live_states: np.ndarray  # [time + 1, block, lanes + 1]
    scale: np.ndarray  # [time + 1, block]: 1 over the best live state's forward probability
    branches: np.ndarray  # [live states, time, block, lanes]: the likelihood of going on to each state
    alpha: np.ndarray  # [time, block, lanes]: forward probabilities, and in the end posteriors
    beta: np.ndarray  # [time, block, lanes]: backward probabilities
    survivors: np.ndarray  # [time, block, lanes]: the state before each one, on the best path into it


def search(
    model: Trellis, filtered: np.ndarray, labels: np.ndarray, confidence: np.ndarray, posteriors: np.ndarray
) -> None:
    """Fill in the decisions, their posteriors and, unless it is empty, `posteriors` [frames, time, lanes].

    `filtered` is [2·axes, frames, time]: the filtered samples, then their look-ahead terms.
    """
    time, lanes, before_frame = labels.shape[1], model.priors.shape[1], len(model.priors) - 1
    lattice = _Lattice(
        live_count=np.ones((time + 1, _BLOCK), np.uint32),
        live_states=np.full((time + 1, _BLOCK, lanes + 1), before_frame, np.uint8),
        scale=np.ones((time + 1, _BLOCK), np.float32),
        branches=np.empty((lanes, time, _BLOCK, lanes), np.float32),
        alpha=np.empty((time, _BLOCK, lanes), np.float32),
        beta=np.ones((time, _BLOCK, lanes), np.float32),
        survivors=np.empty((time, _BLOCK, lanes), np.float32),
    )
    _search(model, lattice, filtered, labels, confidence, posteriors)


@lean_kernel
def _search(
    model: Trellis,
    lattice: _Lattice,
    filtered: np.ndarray,
    labels: np.ndarray,
    confidence: np.ndarray,
    posteriors: np.ndarray,
) -> None:
    # Unsigned indices spare numba its check for negative ones.
    frames, time = np.uint64(labels.shape[0]), np.uint64(labels.shape[1])
    for first in range(np.uint64(0), frames, np.uint64(_BLOCK)):
        block = range(min(np.uint64(_BLOCK), frames - first))
        for n in range(time):
            for f in block:
                best = _forward(model, lattice, filtered, first + f, n, f)
                if not model.memoryless:
                    _prune(model, lattice, best, n, f)
        for step in range(time):
            n = time - step - _ONE
            for f in block:
                norm = _combine(model, lattice, n, f)
                labels[first + f, n], confidence[first + f, n] = _most_probable(model, lattice, n, f)
                if posteriors.size:
                    for lane in model.groups:
                        store(posteriors, (first + f, n, lane), load(lattice.alpha, (n, f, lane)))
                if n and not model.memoryless:
                    _backward(model, lattice, norm, n, f)


@inline
def _forward(model: Trellis, lattice: _Lattice, filtered: np.ndarray, frame: int, n: int, f: int) -> float:
    """Extend the live states to position `n`, and return the best new state's forward probability."""
    peak, scale = splat(0), lattice.scale[n, f]
    for group in range(len(model.groups)):
        lane, summed, best, survivor = group * WIDTH, splat(0), splat(0), splat(0)
        for i in range(lattice.live_count[n, f]):
            state = lattice.live_states[n, f, i]
            distance = _distance(model, lattice, filtered, frame, n, f, state, lane)
            precision = load(model.pair_precision, (state, lane)) * model.time_precision[n]
            branch = _density(model.weights, distance * precision) * load(model.priors, (state, lane))
            store(lattice.branches, (i, n, f, lane), branch)
            if n and not model.memoryless:
                branch = branch * (lattice.alpha[n - _ONE, f, state] * scale)
            summed = summed + branch
            survivor, best = if_greater(branch, best, state, survivor), maximum(branch, best)
        store(lattice.alpha, (n, f, lane), summed)
        store(lattice.survivors, (n, f, lane), survivor)
        peak = maximum(peak, summed)
    return largest(peak)


@inline
def _distance(
    model: Trellis, lattice: _Lattice, filtered: np.ndarray, frame: int, n: int, f: int, state: int, lane: int
) -> Lanes:
    """The squared, skewed distance of a sample from the mean of each state that may follow `state`."""
    axes, lags, distance = len(model.skew), model.echoes.shape[1], splat(0)
    for a in range(axes):
        sample, ahead = filtered[a, frame, n], filtered[axes + a, frame, n]
        mean = load(model.centres, (n, a, lane)) + load(model.slopes, (a, lane)) * ahead
        earlier = state
        for lag in range(MAX_FOCUS):  # a fixed count, which the compiler unrolls
            if lag < len(model.pairs):
                mean = mean + load(model.pairs, (lag, a, earlier, lane))
            if lag < lags:
                sample -= model.echoes[n, lag, earlier, a]
            if lag + 1 >= lags:
                break
            if lag < n:  # otherwise the path has left the frame, and stays there
                earlier = np.uint8(lattice.survivors[n - np.uint64(lag + 1), f, earlier])
        error = sample - mean
        error = error + abs(error) * model.skew[a]
        distance = distance + error * error
    return distance


@inline
def _density(weights: tuple[np.float32, ...], distance: Lanes) -> Lanes:
    """Σ weight·(1 + distance)^−power over the powers 2, 4, 8, 16 and 32, and never zero."""
    q = 1 / (1 + distance)
    q2 = q * q
    q4 = q2 * q2
    q8 = q4 * q4
    tail = weights[1] + q4 * (weights[2] + q8 * (weights[3] + q8 * q8 * weights[4]))
    return q2 * (weights[0] + q2 * tail) + 1e-24


@inline
def _prune(model: Trellis, lattice: _Lattice, best: float, n: int, f: int) -> None:
    """List the states that live on after position `n`."""
    count, following, least = np.uint32(0), n + _ONE, best * np.float32(BEAM)
    for group in range(len(model.groups)):
        alpha = load(lattice.alpha, (n, f, group * WIDTH))
        count = list_at_least(alpha, least, group * WIDTH, lattice.live_states[following, f], count)
    lattice.live_count[following, f], lattice.scale[following, f] = count, np.float32(1) / best


@inline
def _combine(model: Trellis, lattice: _Lattice, n: int, f: int) -> float:
    """Turn the forward probabilities at `n` into the situations' posteriors, and return their normaliser."""
    summed = splat(0)
    for group in range(len(model.groups)):
        here = (n, f, group * WIDTH)
        summed = summed + load(lattice.alpha, here) * load(lattice.beta, here)
    norm = np.float32(1) / total(summed)
    for group in range(len(model.groups)):
        here = (n, f, group * WIDTH)
        of_states = load(lattice.alpha, here) * load(lattice.beta, here)
        posterior = splat(0) if len(model.members) else of_states
        for situation in range(len(model.members)):
            members = load(model.members, (situation, 0))
            posterior = posterior + members * total(of_states * members)
        store(lattice.alpha, here, posterior * norm)
    return norm


@inline
def _most_probable(model: Trellis, lattice: _Lattice, n: int, f: int) -> tuple[int, np.float32]:
    """The first situation with the highest posterior, and that posterior."""
    label, top = 0, np.float32(0)
    for group in range(len(model.groups)):
        posteriors = load(lattice.alpha, (n, f, group * WIDTH))
        peak = largest(posteriors)
        if peak > top:
            label, top = group * WIDTH + first_at_least(posteriors, peak), peak
    return label, top


@inline
def _backward(model: Trellis, lattice: _Lattice, norm: float, n: int, f: int) -> None:
    """Take the backward probabilities from position `n` to the one before."""
    for group in range(len(model.groups)):
        # A pruned state is given an average future, so that its posterior is small but not zero.
        store(lattice.beta, (n - _ONE, f, group * WIDTH), splat(1))
    for i in range(lattice.live_count[n, f]):
        future = splat(0)
        for group in range(len(model.groups)):
            here = (n, f, group * WIDTH)
            future = future + load(lattice.branches, (i, *here)) * load(lattice.beta, here)
        lattice.beta[n - _ONE, f, lattice.live_states[n, f, i]] = total(future) * norm
