"""Learning a `ChannelModel` from episodes, by expectation-maximisation."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import expit, ndtr

from cds_agents.link.cds_plus.cycles import ERROR, READINGS, SPREAD, Cycles
from cds_agents.link.cds_plus.model import (
    ACK_FLOOR,
    FREEDOM,
    LOGIT_DEVIATION,
    POWERS,
    RATE_TERM,
    ChannelModel,
    command_terms,
    hidden_terms,
    term_degrees,
)
from cds_gym.control.rules import ControlRules

NODES, ACK_NODES = (64, 12), (96, 1)
_DECAY = 0.4  # the prior's deviation for a weight falls by this factor with each degree
_ROOM = np.array([1.6, 1.4])  # how much wider the grid is than the channels that were seen first
_ACK_SLOPE = 25.0  # the first guess of the failure logit's rise over half the range of rates
_FIRST_NOISE = 0.05**2 * np.array([1, 16, 4, 16])[:, None, None] * np.eye(READINGS)


def first_guess(rules: ControlRules, cycles: Cycles) -> ChannelModel:
    """A model for `improve` to start from."""
    nodes = ACK_NODES if rules.feedback == "ack" else NODES
    weights = prior_mean(rules)
    blank = ChannelModel(
        rules,
        weights,
        uncertainty=np.zeros(2 * weights[..., 0].ravel().shape, np.float32),
        noise=np.full((4, 1, 1), LOGIT_DEVIATION**2) if rules.feedback == "ack" else _FIRST_NOISE,
        spread_offset=np.zeros((), np.float32),
        prior=np.full(nodes, 1 / np.prod(nodes), np.float32),
        drift=np.array([0.3, 0.1]),
        jump=np.array(0.02, np.float32),
    )
    if rules.feedback == "ack":
        return blank
    basis = hidden_terms(_first_coordinates(rules, cycles))
    products = basis[..., :, None] * basis[..., None, :]
    return _fit_readings(blank, cycles, products, np.ones(cycles.decoded.shape))


def prior_mean(rules: ControlRules) -> np.ndarray:
    """Zero, except that acknowledgements need their coordinate defined: the rate at which a channel fails."""
    weights = np.zeros(
        (len(term_degrees(rules)), len(POWERS), 1 if rules.feedback == "ack" else READINGS), np.float32
    )
    if rules.feedback == "ack":
        weights[RATE_TERM, 0], weights[0, 1] = _ACK_SLOPE, 1.2 * _ACK_SLOPE
    return weights


def _first_coordinates(rules: ControlRules, cycles: Cycles) -> np.ndarray:
    """What the commands do not explain. The channel mostly cancels between one cycle and the next."""
    terms, readings = command_terms(rules, *cycles[:4]), cycles.readings
    changes, effects = (np.diff(values, axis=1).reshape(-1, values.shape[-1]) for values in (terms, readings))
    trust = np.ones((len(changes), 1))
    for _ in range(5):  # reweighted, so that jumps do not count
        gram = (trust * changes).T @ changes + 1e-3 * np.eye(changes.shape[1])
        slopes = np.linalg.solve(gram, (trust * changes).T @ effects)
        trust = 1 / (1 + ((effects - changes @ slopes)[:, [ERROR]] / 0.1) ** 2)
    rest = (readings - terms @ slopes).reshape(-1, READINGS)
    rest -= rest.mean(axis=0)
    first = rest[:, ERROR]
    second = rest[:, SPREAD] - first * (first @ rest[:, SPREAD]) / (first @ first + 1e-9)
    coordinates = np.stack([first, second], axis=-1)
    low, high = np.quantile(coordinates, (0.02, 0.98), axis=0)
    scaled = (coordinates - (low + high) / 2) / (_ROOM * (high - low) / 2 + 1e-3)
    return np.clip(scaled, -1, 1).reshape(*readings.shape[:2], 2)


def improve(model: ChannelModel, cycles: Cycles) -> ChannelModel:
    """One round of expectation-maximisation."""
    posterior, dynamics = _smooth(model, *model.likelihoods(cycles))
    posterior = posterior.reshape(*cycles.decoded.shape, -1)
    if model.rules.feedback == "ack":
        model = _fit_acknowledgements(model, cycles, posterior)
    else:
        unselected, held = _without_selection(model, cycles, posterior), posterior.sum(axis=-1)
        posterior *= (FREEDOM + READINGS) / (FREEDOM + model.distances(cycles))
        products = (posterior @ model.basis_products).reshape(*posterior.shape[:2], len(POWERS), -1)
        model = _fit_readings(model, unselected, products, held)
    return replace(model, **dynamics)


def _without_selection(model: ChannelModel, cycles: Cycles, posterior: np.ndarray) -> Cycles:
    """Heckman's correction. Near the threshold, blocks that decode were lucky, and they weigh more."""
    sign, deviation = np.where(cycles.decoded, -1, 1), model.block_deviation(cycles)
    margin = np.maximum(sign * (posterior * model.first_readings(cycles)).sum(axis=-1) / deviation, -1.5)
    luck = sign * np.exp(-(margin**2) / 2) / np.sqrt(2 * np.pi) / ndtr(margin) / deviation
    shared = model.noise[2 * cycles.starved, ERROR]
    return cycles._replace(
        readings=cycles.readings
        - (cycles.legible * luck)[..., None].astype(np.float32) * shared.astype(np.float32)
    )


def _smooth(model: ChannelModel, held: np.ndarray, jumped: np.ndarray) -> tuple[np.ndarray, dict]:
    """Forward-backward: each cycle's channel, as far as it did not just jump there, and the dynamics."""
    episodes, length = held.shape[:2]
    beliefs, posterior = np.empty_like(held), np.empty_like(held)
    stays, lands = model.prior, 0 * model.prior
    for t in range(length):
        stays, lands = stays * held[:, t], lands * jumped[:, t]
        total = (stays + lands).sum(axis=(1, 2), keepdims=True)
        beliefs[:, t], posterior[:, t] = (stays + lands) / total, stays / total
        held[:, t] /= total
        jumped[:, t] /= total
        stays, lands = model.branches(beliefs[:, t])

    first, second = model.walks
    strides = [
        walk * np.subtract.outer(*2 * [np.arange(len(walk), dtype=np.float32)]) ** 2 for walk in model.walks
    ]
    moved, landings, future = np.zeros(2), np.zeros_like(model.prior), np.ones_like(stays)
    for t in range(length - 1, 0, -1):
        evidence, before = future * held[:, t], beliefs[:, t - 1]
        posterior[:, t] *= future
        landed = lands * future * jumped[:, t]
        moved += [
            np.vdot(before, strides[0] @ evidence @ second),
            np.vdot(before, first @ evidence @ strides[1]),
        ]
        landings += landed.sum(axis=0)
        future = (1 - model.jump) * model.drifted(evidence) + landed.sum(axis=(1, 2), keepdims=True)
    posterior[:, 0] *= future
    jumps, landings = landings.sum(), landings + posterior[:, 0].sum(axis=0)

    steps = episodes * (length - 1)
    prior = gaussian_filter(landings / landings.sum(), np.array(landings.shape) / 20)
    prior = 0.97 * prior / prior.sum() + 0.03 / prior.size
    jump = np.array((jumps + 0.5) / (steps + 25), np.float32)
    return posterior, {"prior": prior.astype(np.float32), "drift": (moved + 0.1) / (steps + 1), "jump": jump}


def _solve(
    model: ChannelModel, cycles: Cycles, products: np.ndarray, moments: np.ndarray, scale: float
) -> ChannelModel:
    """Bayesian least squares, from each cycle's weighted E[basis basisᵀ] and E[basis readingsᵀ]."""
    terms = model.terms(cycles).reshape(cycles.decoded.size, -1).astype(np.float64)
    count, width = terms.shape
    pairs = (terms[:, :, None] * terms[:, None, :]).reshape(count, -1)
    gram = (pairs.T @ products.reshape(count, -1)).reshape(width, width, len(POWERS), len(POWERS))
    gram = gram.transpose(0, 2, 1, 3).reshape(width * len(POWERS), -1)
    precision = (
        scale * _DECAY ** np.add.outer(term_degrees(model.rules), POWERS.sum(axis=1))
    ).ravel() ** -2.0
    covariance = np.linalg.inv(gram + np.diag(precision))
    pull = (terms.T @ moments.reshape(count, -1)).reshape(len(gram), -1)
    weights = covariance @ (pull + precision[:, None] * prior_mean(model.rules).reshape(pull.shape))
    return replace(
        model,
        weights=weights.reshape(model.weights.shape).astype(np.float32),
        uncertainty=covariance.astype(np.float32),
    )


def _fit_readings(
    model: ChannelModel, cycles: Cycles, products: np.ndarray, held: np.ndarray
) -> ChannelModel:
    """A cycle counts as far as the link `held`. Counting jumps as well would shrink the noise without end."""
    basis = products[..., 0]
    trust = (cycles.legible / model.noise[cycles.noise_class, ERROR, ERROR])[..., None, None]
    targets = model.targets(cycles)
    model = _solve(
        model, cycles, trust * products, trust * basis[..., None] * targets[..., None, :], scale=3.0
    )

    misses = np.tensordot(model.terms(cycles), model.weights, 1)
    misses[..., 0, :] -= targets
    scatter = misses.swapaxes(-1, -2) @ products @ misses
    classes = [cycles.legible & (cycles.noise_class == kind) for kind in range(4)]
    noise = [
        (scatter[rows].sum(axis=0) + guess) / (held[rows].sum() + 1)
        for rows, guess in zip(classes, _FIRST_NOISE, strict=True)
    ]
    failed = ~cycles.decoded
    shortfall = (basis * misses[..., SPREAD]).sum(axis=-1)[failed].sum() / (held[failed].sum() + 1)
    return replace(
        model, noise=np.array(noise), spread_offset=np.asarray(model.spread_offset - shortfall, np.float32)
    )


def _fit_acknowledgements(model: ChannelModel, cycles: Cycles, posterior: np.ndarray) -> ChannelModel:
    """One Newton step of logistic regression."""
    logits, failed = model.first_readings(cycles), ~cycles.decoded[..., None]
    chance = expit(logits)
    surprise = failed - chance
    posterior = posterior * (1 - abs(surprise)) / (1 + ACK_FLOOR - abs(surprise))
    curvature = posterior * chance * (1 - chance)
    moments = (curvature * logits + posterior * surprise) @ model.basis
    return _solve(model, cycles, curvature @ model.basis_products, moments, scale=_ACK_SLOPE)
