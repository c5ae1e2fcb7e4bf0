"""The belief under full feedback: Kalman filters that follow the channel, and mend the model as they go.

Each episode has a filter for each of `DOUBTS`, and the planner hears the one that has predicted best. In each
cycle a filter weighs two branches: the link held, or it jumped. It also learns how restless and how noisy
this link is, and how far its own predictions of the error can be trusted.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from cds_agents.link.cds_plus.corrections import (
    CHANNEL,
    DOUBTS,
    OFFSETS,
    TOGETHER,
    WEIGHTS,
    Priors,
    features,
    leap_size,
    outer,
    tangent_terms,
)
from cds_agents.link.cds_plus.cycles import ERROR, READINGS, Cycles, read_cycles
from cds_agents.link.cds_plus.kalman import Gaussian, Innovation, given_positive, merged
from cds_agents.link.cds_plus.library import Library, rising
from cds_agents.link.cds_plus.model import LOGIT_DEVIATION, POWERS
from cds_agents.link.cds_plus.planning import Outlook
from cds_gym.spec import HOLD, Field


class Scale(IntEnum):
    """The variances that a filter rescales to the link."""

    DRIFT, CREEP, MOVE = range(3)  # see `Priors`
    LUCK = 3  # of a block's error rate
    FLICKER = 4  # the harm of a model that drift has made stale
    SCATTER = 5  # of the other readings, given the error


_FIRST_TRUST, _LEAST_TRUST = np.array([0.9, 0.1]), 1e-4
_SCALE_PRECISION, _SCALE_LIMITS = 3.0, (-3, 5)  # of each scale's logarithm
_MEMORY = 0.99  # what is left of the evidence on the scales after a cycle
_JUMP_CYCLES = 300  # the learned share of jumps counts as this many cycles of the episode
_WIDTHS = 2 ** np.linspace(-0.75, 1.5, 10)  # factors by which the error may scatter more than predicted
_WIDTH_PRIOR = -((np.log(_WIDTHS) / 0.35) ** 2) / 2
_TAILS = 1.1  # the variance of the model's Student-t noise over its scatter
_FLICKER = 0.005
_HARM_SPREAD, _HARM_CAUTION = 0.3, 1.5  # a leap's harm varies by this share, and planning counts it higher
# After a jump the receiver's own model is stale. That raises the first readings, by an unsure amount.
_LANDING_RISE = np.array([0, 0.06])[:, None, None, None] * TOGETHER
_LANDING_NOISE = outer(0.12 * TOGETHER) + np.diag(0.04 * TOGETHER) ** 2
_MOST_WANDER = 6.0
_HOPE, _MOST_HOPE = 0.5, 0.1  # for each untried focus level: a share of the offset, and its limit


class Track(NamedTuple):
    """Each array starts with the axes [episodes, DOUBTS]."""

    mean: np.ndarray
    covariance: np.ndarray
    log_scales: np.ndarray  # [Scale]
    precisions: np.ndarray  # of those
    widths: np.ndarray  # the log-probability of each of `_WIDTHS`
    jumps: np.ndarray  # counted so far, with the prior's
    untried: np.ndarray  # [focus]: 0 at the present level, and nearer 1 the less is known of a level here
    trust: np.ndarray  # the probability that this filter is the right one


class Tracker:
    """Follows links with `perceive`, and tells the planner what to expect with `outlook`."""

    def __init__(self, library: Library) -> None:
        self.library, self.model, self.rules = library, library.model, library.rules
        self.priors, self.features = Priors(self.model), features(self.rules)
        self._levels = np.arange(self.rules.max_focus + 1)
        settings = library.error_curves.shape[:3]
        terms = library.error_curves, np.ones((*settings, 1)), np.stack([self.features] * 2)
        self._error_terms = np.concatenate(terms, axis=-1, dtype=np.float32).reshape(np.prod(settings), -1).T

    def perceive(self, track: Track | None, recent: np.ndarray, age: np.ndarray) -> Track:
        """Take in the last of the `recent` observations [episodes, time, fields]."""
        going = age > 0
        track = self._started(track, going)
        cycle = Cycles(*(values[:, -1, None] for values in read_cycles(self.rules, recent)))
        cycle = cycle._replace(starved=cycle.starved & going[:, None])
        scales, harm = np.exp(track.log_scales), self._harm(track.mean, cycle)
        changes, noises = self._changes(scales, recent, cycle), self._noises(scales, cycle)
        noise = noises.sum(axis=2) + outer(_HARM_SPREAD * harm[..., None] * TOGETHER)
        noise = np.stack([noise, 2 * noise + _LANDING_NOISE])
        prior = self._branches(track, changes.sum(axis=2))

        # The readings are curved in the coordinates, so the second pass starts from the first one's answer.
        curves = np.tensordot(self.model.terms(cycle), self.model.weights, 1)
        slopes, about, passes = self._correction_slopes(cycle, harm), prior.mean[..., CHANNEL], []
        for _ in range(2):
            tangent = tangent_terms(about) @ curves
            slopes[..., CHANNEL] = tangent[..., 1:, :].mT
            level = tangent[..., 0, :] - (slopes[..., CHANNEL] @ about[..., None])[..., 0] + _LANDING_RISE
            passes.append(Innovation.of(prior, slopes, noise, self.model.targets(cycle) - level))
            about = (prior.mean + passes[-1].shift())[..., CHANNEL]
        first, last = passes

        # An outage is surer evidence than the estimate from its few labelled frames.
        block = self._block_variance(scales, cycle.starved)
        blocks = np.stack([block, block + _LANDING_NOISE[ERROR, ERROR]])
        posterior, evidence = given_positive(
            last.update(prior), slopes[..., ERROR, :], level[..., ERROR], blocks, ~cycle.decoded
        )
        jump = np.where(going[:, None], track.jumps / (_JUMP_CYCLES + age[:, None]), 1e-30)
        evidence += last.log_evidence() + np.log([1 - jump, jump])
        total = np.logaddexp(*evidence)
        held, jumped = chances = np.exp(evidence - total)
        trust = (track.trust + _LEAST_TRUST) * np.exp(total - total.max(axis=1, keepdims=True))

        # Recursive maximum likelihood for the scales, as far as the link held.
        parts = np.concatenate([slopes[0, :, :, None] @ changes @ slopes[0, :, :, None].mT, noises], axis=2)
        gradient, information = Innovation(*(both[0] for both in last)).score(parts)
        weight = (held * going[:, None])[..., None]
        precisions = _faded(track.precisions, _SCALE_PRECISION) + weight * information
        log_scales = track.log_scales + np.clip(weight * gradient / precisions, -0.7, 0.7)

        expected = (first.covariance - noise)[0, ..., ERROR, ERROR] + (_HARM_SPREAD * harm) ** 2
        fits = _width_evidence(cycle, first.miss[0, ..., ERROR, 0], expected + block * _faintness(cycle))
        untried = _faded(track.untried + jumped[..., None] * (1 - track.untried), 1)
        return Track(
            *merged(posterior, chances),
            np.clip(log_scales, *_SCALE_LIMITS),
            precisions,
            _faded(track.widths, _WIDTH_PRIOR) + going[:, None, None] * fits,
            track.jumps + jumped,
            untried * (self._levels != cycle.focus[..., None]),
            trust / trust.sum(axis=1, keepdims=True),
        )

    def outlook(self, track: Track, recent: np.ndarray, age: np.ndarray) -> Outlook:
        """What the most trusted filter expects."""
        rows, best, now = np.arange(len(age)), track.trust.argmax(axis=1), recent[:, -1]
        track = Track(*(values[rows, best] for values in track))
        focus, rate, starved = self.rules.focus(now), self.rules.rate_index(now), now[:, Field.DECODED] < 0.5
        scales, tangent = np.exp(track.log_scales), tangent_terms(track.mean[:, CHANNEL])
        offset = track.mean[:, OFFSETS][:, [ERROR]]
        terms = np.hstack([tangent[:, 0], offset, track.mean[:, WEIGHTS]])
        errors = terms.astype(np.float32) @ self._error_terms
        errors = rising(errors.reshape(len(age), *self.library.error_curves.shape[:3]))
        # A model that needs mending here is as far off at other levels, so hope for that at the higher ones.
        hope = np.minimum(_HOPE * abs(offset), _MOST_HOPE) * track.untried * (self._levels > focus[:, None])
        errors -= hope.cumsum(axis=1)[:, None, :, None]

        slopes = np.zeros_like(track.mean)
        curve = self.library.error_curves[starved.astype(int), focus, rate]
        slopes[:, CHANNEL], slopes[:, WEIGHTS] = (
            (tangent[:, 1:] @ curve[..., None])[..., 0],
            self.features[focus, rate],
        )
        slopes[:, OFFSETS.start + ERROR] = 1
        doubt, drift, creep = (
            (slopes[:, None] @ covariance @ slopes[..., None])[:, 0, 0]
            for covariance in (track.covariance, self.priors.drift[best], self.priors.creep[best])
        )
        drift = scales[:, Scale.DRIFT] * drift + scales[:, Scale.CREEP] * creep
        block = self._block_variance(scales, np.zeros_like(starved))
        usual = block + 1.2 * drift + np.sqrt(drift * block) / 2  # about what a settled filter is left with
        sureness = np.sqrt(usual / (doubt + drift + self._block_variance(scales, starved)))
        chances = np.exp(track.widths - track.widths.max(axis=1, keepdims=True))
        width = chances @ _WIDTHS**2 / chances.sum(axis=1)

        ends = np.clip(rate[:, None] + [-4, 4], 0, len(self.rules.rates) - 1)
        per_step = np.diff(errors[rows[:, None], 0, focus[:, None], ends])[:, 0] / np.maximum(
            np.diff(ends)[:, 0], 1
        )
        wander = np.minimum(0.6 * width * drift / np.maximum(per_step, 1e-3) ** 2, _MOST_WANDER)
        to_logits = (LOGIT_DEVIATION / np.sqrt(width * usual)).astype(np.float32)[:, None, None, None]
        return Outlook(
            errors * to_logits,
            self._staleness(track.mean, tangent[:, 0]) * (_HARM_CAUTION * to_logits),
            wander,
            track.jumps / (_JUMP_CYCLES + age),
            starved,
            np.minimum(sureness, 1),
        )

    def _started(self, track: Track | None, going: np.ndarray) -> Track:
        """`track`, begun afresh where no episode is `going` on."""
        if track is not None and going.all():
            return track
        bank, scales = np.ones((len(going), len(DOUBTS))), np.ones(len(Scale))
        fresh = Track(
            bank[..., None] * self.priors.start,
            bank[..., None, None] * self.priors.first,
            bank[..., None] * 0 * scales,
            bank[..., None] * _SCALE_PRECISION * scales,
            bank[..., None] * _WIDTH_PRIOR,
            bank * _JUMP_CYCLES * self.model.jump,
            bank[..., None] * np.ones(len(self._levels)),
            bank * _FIRST_TRUST,
        )
        for new, old in zip(fresh, track or (), strict=False):
            new[going] = old[going]
        return fresh

    def _branches(self, track: Track, change: np.ndarray) -> Gaussian:
        """The state before this cycle's readings, if the link held and if it jumped."""
        mean, covariance = np.stack([track.mean] * 2), np.stack([track.covariance] * 2)
        mean[1, ..., CHANNEL] = self.priors.start[CHANNEL]
        covariance[1, ..., CHANNEL, :] = covariance[1, ..., CHANNEL] = 0
        covariance[0] += change
        covariance[1] += self.priors.landing
        return Gaussian(mean, covariance)

    def _changes(self, scales: np.ndarray, recent: np.ndarray, cycle: Cycles) -> np.ndarray:
        """What drift, creep and the last move add to the covariance, [episodes, DOUBTS, 3, state, state]."""
        refocused = recent[:, -1, Field.FOCUS] != recent[:, -2, Field.FOCUS]
        refed = recent[:, -2, Field.DECODED] != recent[:, -3, Field.DECODED]
        amounts = scales[..., : Scale.LUCK].copy()
        amounts[..., Scale.MOVE] *= abs(cycle.steps) / HOLD + refocused[:, None] + refed[:, None]
        return amounts[..., None, None] * self.priors.changes

    def _noises(self, scales: np.ndarray, cycle: Cycles) -> np.ndarray:
        """The readings' luck, flicker and scatter, [episodes, DOUBTS, 3, readings, readings]."""
        whole = (_TAILS * _faintness(cycle))[..., None, None] * self.model.noise[cycle.noise_class]
        luck = outer(whole[..., ERROR]) / whole[..., ERROR, ERROR, None, None]
        parts = np.broadcast_arrays(luck, outer(_FLICKER * TOGETHER), whole - luck)
        return scales[..., Scale.LUCK :, None, None] * np.stack(parts, axis=2)

    def _block_variance(self, scales: np.ndarray, starved: np.ndarray) -> np.ndarray:
        """How far a block's error scatters about the channel's."""
        luck = _TAILS * self.model.noise[2 * starved, ERROR, ERROR]
        return scales[..., Scale.LUCK] * luck + scales[..., Scale.FLICKER] * _FLICKER**2

    def _harm(self, mean: np.ndarray, cycle: Cycles) -> np.ndarray:
        """What the model says that this cycle's change of rate adds to the error."""
        curves = self.library.stale_curves[:, cycle.focus, cycle.rate_index]
        linear, square = (curves * tangent_terms(mean[..., CHANNEL])[..., 0, :]).sum(axis=-1)
        return np.maximum(cycle.steps * (linear + cycle.steps * square), 0)

    def _correction_slopes(self, cycle: Cycles, harm: np.ndarray) -> np.ndarray:
        """The readings' slopes in the corrections, [branches, episodes, DOUBTS, readings, state]."""
        values = self.features[cycle.focus, cycle.rate_index].repeat(len(DOUBTS), axis=1)
        values[..., -2], values[..., -1] = leap_size(cycle.steps), harm
        slopes = np.zeros((2, *harm.shape, READINGS, len(self.priors.start)))
        slopes[..., OFFSETS], slopes[..., WEIGHTS] = (
            np.eye(READINGS),
            TOGETHER[:, None] * values[..., None, :],
        )
        return slopes

    def _staleness(self, mean: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """The library's `stale_curves` on each episode's channel, mended."""
        curves = self.library.stale_curves
        terms = (terms * np.maximum(1 + mean[:, -1:], 0)).astype(np.float32)
        rises = (terms @ curves.reshape(-1, len(POWERS)).T).reshape(len(mean), *curves.shape[:3])
        rises[:, 1] += mean[:, -2, None, None] * leap_size(1)
        return rises


def _faded(evidence: np.ndarray, prior: np.ndarray | float) -> np.ndarray:
    return prior + _MEMORY * (evidence - prior)


def _faintness(cycle: Cycles) -> np.ndarray:
    """A factor on the noise's variance: a low error rate is counted from few errors."""
    return 10 ** (0.7 * np.maximum(-cycle.readings[..., ERROR] - 0.2, 0)) * np.where(cycle.legible, 1, 10)


def _width_evidence(cycle: Cycles, miss: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The log-likelihood of each of `_WIDTHS`, from a block's outcome. The floors allow for jumps."""
    deviations, miss = np.sqrt(variance)[..., None] * _WIDTHS, miss[..., None]
    density = np.exp(-((miss / deviations) ** 2) / 2) / deviations + 0.03
    risk = expit(LOGIT_DEVIATION * (cycle.readings[..., [ERROR]] - miss) / deviations) + 0.008
    return np.log(np.where(cycle.decoded[..., None], density, risk))
