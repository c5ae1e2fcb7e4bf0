"""An extended Kalman filter on the twin's unknowns, which also looks for faults and repairs."""

from typing import Any

import numpy as np

from cds_agents.wdm.twin.model import Beliefs, Forecast, TwinModel
from cds_gym._support.kernels import kernel

_NEPERS = np.log(10) / 10  # in a dB
_SEARCHES, _LARGEST_STEP_DB = 5, 3.0  # a cycle's tries at explaining the reports by one link's jump
_OWN_JUMP = 5.0  # a report this many deviations off is put down to its own lightpath
_SCATTER_MEMORY = 0.95
_RIPPLE_DB, _RIPPLE_KEPT = 0.5, 0.98


@kernel
def perceive(
    model: TwinModel,
    settings: Any,
    beliefs: Beliefs,
    starts: np.ndarray,
    power: np.ndarray,
    uncancelled: np.ndarray,
    reports_db: np.ndarray,
    decoded: np.ndarray,
    forecast: Forecast,
) -> None:
    """Take in a cycle's reports, all [episodes, lightpaths], and fill in the forecast of the next."""
    count, size = len(model.own), beliefs.mean.shape[2]
    slopes, gain = np.zeros(size), np.zeros(size, np.float32)
    cross, doubts = np.zeros(count), np.zeros(count)
    for row in range(len(starts)):
        means, covariances, scatter = beliefs.mean[row], beliefs.covariance[row], beliefs.scatter[row]
        if starts[row]:
            _begin(model, settings, means, covariances, scatter)
        for i in range(count):
            forecast.ripple_square[row, i] = np.exp(2 * _NEPERS * means[model.group[i], model.ripple_at[i]])
            report_db = settings.report_db if decoded[row, i] else settings.outage_report_db
            doubts[i] = report_db**2 + settings.fluctuation_db**2
        for i in range(count):
            cross[i] = 0
            for at in range(model.pair_range[i], model.pair_range[i + 1]):
                other = model.neighbour[at]
                cross[i] += model.suffered[at] * power[row, other] ** 2 * forecast.ripple_square[row, other]
        seen = power[row], uncancelled[row], cross

        for group in range(len(means)):
            mean, covariance, links = means[group], covariances[group], model.link_counts[group]
            members = model.members[model.member_range[group] : model.member_range[group + 1]]
            if links:
                _find_jumps(model, settings, members, links, mean, covariance, seen, reports_db[row], doubts)
            for i in members:
                surprise = reports_db[row, i] - _expect(model, i, mean, seen, slopes)[0]
                variance = _project(covariance, slopes, gain) + doubts[i]
                if decoded[row, i] and not starts[row]:
                    scatter[i] += (1 - _SCATTER_MEMORY) * (
                        min(surprise**2, 9 * scatter[i] + 0.01) - scatter[i]
                    )
                if surprise**2 > _OWN_JUMP**2 * variance:
                    covariance[model.ripple_at[i] + 1, model.ripple_at[i] + 1] += surprise**2
                    variance = _project(covariance, slopes, gain) + doubts[i]
                for one in range(size):
                    weight = np.float32(gain[one] / variance)
                    mean[one] += weight * surprise
                    for other in range(size):
                        covariance[one, other] -= weight * gain[other]

            _look_ahead(
                settings, links, len(members), mean, covariance, beliefs.last[row, group], starts[row]
            )
            for i in members:
                _, amplifiers, kerr, transceiver = _expect(model, i, mean, seen, slopes)
                ripple = np.exp(_NEPERS * mean[model.ripple_at[i]])
                forecast.amplifiers[row, i], forecast.own[row, i] = (
                    amplifiers / ripple,
                    model.own[i] * ripple**2,
                )
                forecast.fixed[row, i], forecast.kerr[row, i] = model.fixed[i] + transceiver, kerr
                forecast.ripple_square[row, i] = ripple**2
                variance = _project(covariance, slopes, gain) + settings.fluctuation_db**2
                met = scatter[i] - (settings.scatter_allowance_db**2 if links else 0.0)
                forecast.spread_db[row, i] = np.sqrt(max(variance, met))


@kernel
def _begin(
    model: TwinModel, settings: Any, means: np.ndarray, covariances: np.ndarray, scatter: np.ndarray
) -> None:
    """Believe the planning data, within wide limits."""
    for i in range(len(scatter)):
        scatter[i] = settings.report_db**2
    for group in range(len(means)):
        for one in range(means.shape[1]):
            if one < 2 * model.link_counts[group]:
                spread_db = settings.kerr_error_db if one % 2 else settings.loss_error_db
            else:
                spread_db = settings.transceiver_error_db if one % 2 else _RIPPLE_DB
            means[group, one] = 0
            for other in range(means.shape[1]):
                covariances[group, one, other] = spread_db**2 * (one == other)


@kernel
def _expect(model: TwinModel, i: int, mean: np.ndarray, seen: Any, slopes: np.ndarray) -> tuple:
    """A lightpath's SNR in dB and three parts of its noise. Fills in that SNR's `slopes` in the unknowns."""
    powers, uncancelled, cross = seen
    here, amplifiers, kerr_db = model.ripple_at[i], 0.0, 0.0
    for at in range(len(slopes)):
        slopes[at] = 0
    for at in range(model.link_range[i], model.link_range[i + 1]):
        loss = model.loss_at[at]
        slopes[loss] = model.amplifier[at] * np.exp(_NEPERS * mean[loss])
        amplifiers += slopes[loss]
        kerr_db += model.route_share[at] * mean[loss + 1]
    power, kerr = powers[i] * np.exp(_NEPERS * mean[here]), np.exp(_NEPERS * kerr_db)
    own = kerr * model.own[i] * uncancelled[i] * power**2
    transceiver = model.transceiver[i] * np.exp(_NEPERS * mean[here + 1])
    noise = amplifiers / power + own + kerr * cross[i] + model.fixed[i] + transceiver
    for at in range(model.link_range[i], model.link_range[i + 1]):
        slopes[model.loss_at[at]] /= -power * noise
        slopes[model.loss_at[at] + 1] = -model.route_share[at] * (own + kerr * cross[i]) / noise
    slopes[here], slopes[here + 1] = (amplifiers / power - 2 * own) / noise, -transceiver / noise
    return -np.log(noise) / _NEPERS, amplifiers, kerr, transceiver


@kernel
def _project(covariance: np.ndarray, slopes: np.ndarray, gain: np.ndarray) -> float:
    """The variance along `slopes`, few of which are not zero. `gain` becomes the covariance times them."""
    variance = 0.0
    for one in range(len(gain)):
        gain[one] = 0
    for one in range(len(gain)):
        if slopes[one]:
            slope = np.float32(slopes[one])
            for other in range(len(gain)):
                gain[other] += slope * covariance[one, other]
    for one in range(len(gain)):
        variance += slopes[one] * gain[one]
    return max(variance, 0.0)


@kernel
def _find_jumps(
    model: TwinModel,
    settings: Any,
    members: np.ndarray,
    links: int,
    mean: np.ndarray,
    covariance: np.ndarray,
    seen: Any,
    reports_db: np.ndarray,
    doubts: np.ndarray,
) -> None:
    """Move the loss that best explains the surprises of all who cross it, while that is more than drift."""
    slopes = np.zeros(len(mean))
    for _ in range(_SEARCHES):
        pull, weight = np.zeros(links), np.zeros(links)
        for i in members:
            surprise = reports_db[i] - _expect(model, i, mean, seen, slopes)[0]
            for at in range(model.link_range[i], model.link_range[i + 1]):
                slope = slopes[model.loss_at[at]]
                pull[model.loss_at[at] // 2] += slope * surprise / doubts[i]
                weight[model.loss_at[at] // 2] += slope**2 / doubts[i]
        best, found = settings.jump_deviations**2, -1
        for link in range(links):
            evidence = pull[link] ** 2 / (weight[link] + 1e-9)
            if evidence > max(best, settings.jump_deviations**2 * (1 + weight[link] * settings.drift_db**2)):
                best, found = evidence, link
        if found < 0:
            return
        step_db = min(max(pull[found] / weight[found], -_LARGEST_STEP_DB), _LARGEST_STEP_DB)
        mean[2 * found] += step_db
        covariance[2 * found, 2 * found] += step_db**2


@kernel
def _look_ahead(
    settings: Any,
    links: int,
    lightpaths: int,
    mean: np.ndarray,
    covariance: np.ndarray,
    last: np.ndarray,
    first: bool,
) -> None:
    """A cycle on: losses drift, one that has just risen fast goes on rising, and ripples fade."""
    for loss in range(0, 2 * links, 2):
        rise_db, last[loss] = mean[loss] - last[loss], mean[loss]
        if first or rise_db < settings.ramp_db:
            rise_db = 0.0
        mean[loss] += settings.trend * rise_db
        covariance[loss, loss] += settings.drift_db**2 + (settings.trend_doubt * rise_db) ** 2
    for ripple in range(2 * links, 2 * (links + lightpaths), 2):
        mean[ripple] *= _RIPPLE_KEPT
        for other in range(len(mean)):
            covariance[ripple, other] *= _RIPPLE_KEPT
            covariance[other, ripple] *= _RIPPLE_KEPT
        covariance[ripple, ripple] += (1 - _RIPPLE_KEPT**2) * _RIPPLE_DB**2
        if not links:  # a recording's drift has no link to belong to
            covariance[ripple + 1, ripple + 1] += settings.drift_db**2
