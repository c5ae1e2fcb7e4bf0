"""The sequence perceptor's inner loops: a filter along time, and forward-backward on a pruned trellis."""

# Numba's stubs count an intrinsic's typing context among its arguments.
# mypy: disable-error-code="call-arg"

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from cds_gym._support.kernels import inline, kernel
from cds_gym._support.lanes import at_least, if_greater, largest, loader, maximum, splatter, store, total

WIDTH = 16  # states that the loops handle as one vector
load, splat = loader(WIDTH), splatter(WIDTH)

MAX_STATES = 64  # the live states of a position are the bits of one integer
BEAM = 1e-4  # a state lives on while its probability is at least this share of the best one's
_BLOCK = 8  # frames advance side by side, so that the processor overlaps their chains of dependent steps
_BITS = 7  # of each state in a survivor's history; three then fit a float32 exactly
_LATEST = (1 << _BITS) - 1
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


@inline
def _forward(
    model: Trellis,
    filtered: np.ndarray,
    first: int,
    count: int,
    alpha: np.ndarray,
    live: np.ndarray,
    branches: np.ndarray,
) -> int:
    """Fill `alpha`, the `live` states that enter each position, and their `branches`; count the last."""
    centres, echoes, pairs, slopes, priors, pair_precision, time_precision = model[:7]
    skew, weights, groups, memoryless = model[8:]
    time, lags, outside = echoes.shape[0], echoes.shape[1], echoes.shape[2] - 1
    pasts = np.zeros((2, _BLOCK, priors.shape[1]), np.float32)  # the states before each state's best path
    norms = np.ones(_BLOCK, np.float32)
    used = 0
    for n in range(time):
        opening = memoryless or n == 0
        for f in range(count):
            entering = 1 if opening else live[n, f]
            peak, row, frame = splat(0), used, np.uint64(first + f)
            for g in range(len(groups)):
                lane = g * WIDTH
                summed, best, best_past = splat(0), splat(0), splat(0)
                rest, row = entering, used
                while rest:
                    state = np.uint64(trailing_zeros(rest))
                    rest &= rest - 1
                    if opening:
                        mass, past = np.float32(1), outside * (1 + (1 << _BITS)) * (1 + (1 << 2 * _BITS))
                    else:
                        mass = alpha[np.uint64(n - 1), f, state] * norms[f]
                        past = np.int64(pasts[n & 1, f, state]) << _BITS | np.int64(state)
                    distance = splat(0)
                    for a in range(len(skew)):
                        sample = filtered[a, frame, n]
                        mean = load(centres, (n, a, lane))
                        mean = mean + load(slopes, (a, lane)) * filtered[len(skew) + a, frame, n]
                        for k in range(lags):
                            sample -= echoes[n, k, past >> _BITS * k & _LATEST, a]
                        for k in range(len(pairs)):
                            mean = mean + load(pairs, (k, a, past >> _BITS * k & _LATEST, lane))
                        error = sample - mean
                        error = error + abs(error) * skew[a]
                        distance = distance + error * error
                    q = 1 / (
                        1 + distance * (load(pair_precision, (past & _LATEST, lane)) * time_precision[n])
                    )
                    q2 = q * q
                    q4 = q2 * q2
                    q8 = q4 * q4
                    density = weights[1] + q4 * (weights[2] + q8 * (weights[3] + q8 * q8 * weights[4]))
                    density = q2 * (weights[0] + q2 * density) + 1e-24
                    branch = density * load(priors, (past & _LATEST, lane))
                    store(branches, (row, lane), branch)
                    row += 1
                    path = branch * mass
                    summed = summed + path
                    best_past = if_greater(path, best, past & (1 << 3 * _BITS) - 1, best_past)
                    best = maximum(path, best)
                store(alpha, (n, f, lane), summed)
                store(pasts, (~n & 1, f, lane), best_past)
                peak = maximum(peak, summed)
            used = row
            top, leaving = largest(peak), 0
            for g in range(len(groups)):
                leaving |= at_least(load(alpha, (n, f, g * WIDTH)), top * np.float32(BEAM)) << g * WIDTH
            live[n + 1, f], norms[f] = leaving, np.float32(1) / top
    return used


@kernel
def search(
    model: Trellis, filtered: np.ndarray, labels: np.ndarray, confidence: np.ndarray, posteriors: np.ndarray
) -> None:
    """Fill in the decisions, their posteriors and, unless it is empty, `posteriors` [frames, time, lanes].

    `filtered` is [2·axes, frames, time]: the filtered samples, then their look-ahead terms. What came
    before a state is taken from the best path into it.
    """
    frames, time = labels.shape
    states, lanes, groups = model.priors.shape[0] - 1, model.priors.shape[1], len(model.groups)
    members = model.members
    alpha = np.empty((time, _BLOCK, lanes), np.float32)
    live = np.zeros((time + 1, _BLOCK), np.int64)
    branches = np.empty((time * _BLOCK * states, lanes), np.float32)
    beta = np.empty((2, _BLOCK, lanes), np.float32)
    keep = posteriors.size > 0
    for first in range(0, frames, _BLOCK):
        count = min(_BLOCK, frames - first)
        row = _forward(model, filtered, first, count, alpha, live, branches)
        beta[:] = 1
        for step in range(time):
            n = np.uint64(time - 1 - step)
            for back in range(count):
                f = np.uint64(count - 1 - back)
                summed, peak = splat(0), splat(0)
                for g in range(groups):
                    joint = load(alpha, (n, f, g * WIDTH)) * load(beta, (step & 1, f, g * WIDTH))
                    summed = summed + joint
                    if len(members):
                        parts, joint = joint, splat(0)
                        for s in range(len(members)):
                            joint = joint + load(members, (s, 0)) * total(parts * load(members, (s, 0)))
                    store(alpha, (n, f, g * WIDTH), joint)
                    peak = maximum(peak, joint)
                norm, top, winners = np.float32(1) / total(summed), largest(peak), 0
                frame = np.uint64(first) + f
                for g in range(groups):
                    joint = load(alpha, (n, f, g * WIDTH))
                    winners |= at_least(joint, top) << g * WIDTH
                    if keep:
                        store(posteriors, (frame, n, g * WIDTH), joint * norm)
                    # A pruned state is given an average future, so that its posterior is small but not zero.
                    store(beta, (~step & 1, f, g * WIDTH), splat(1))
                labels[frame, n], confidence[frame, n] = trailing_zeros(winners), top * norm
                rest = 0 if model.memoryless else live[n, f]
                while rest:
                    state = 63 - leading_zeros(rest)
                    rest ^= 1 << state
                    row -= 1
                    future = splat(0)
                    for g in range(groups):
                        future = future + load(branches, (row, g * WIDTH)) * load(
                            beta, (step & 1, f, g * WIDTH)
                        )
                    beta[~step & 1, f, np.uint64(state)] = total(future) * norm
                row -= n == 0
