"""The twin's own model of the network, and its beliefs about what that model leaves open.

Lightpaths with like routes form a group, which has one Kalman filter, so cost grows with their number and not
with its cube. A group's unknowns, all in dB, are a pair for each link (extra loss, and the error in its
planned interference), and then a pair for each lightpath (ripple, and its transceiver's extra noise).
"""

from typing import NamedTuple

import numpy as np

from cds_gym.wdm.env.rules import NetworkRules

GROUP = 64


class TwinModel(NamedTuple):
    """Noise is over signal, at the planned power. A `…_range` gives each owner's part of a list."""

    member_range: np.ndarray  # of groups, in `members`
    members: np.ndarray
    link_counts: np.ndarray  # of groups
    group: np.ndarray  # of lightpaths
    ripple_at: np.ndarray  # its place among the group's unknowns
    link_range: np.ndarray  # of lightpaths, in the next three
    loss_at: np.ndarray
    amplifier: np.ndarray
    route_share: np.ndarray
    pair_range: np.ndarray  # of lightpaths, in the next three
    neighbour: np.ndarray
    suffered: np.ndarray
    caused: np.ndarray
    own: np.ndarray
    fixed: np.ndarray
    transceiver: np.ndarray

    @classmethod
    def of(cls, rules: NetworkRules) -> "TwinModel":
        """With telemetry, each lightpath is a group, and all of its noise counts as its transceiver's."""
        from scipy.sparse import csr_array

        count, noise = rules.count, rules.noise
        amplifiers, cross = (noise.amplifiers, noise.cross) if noise else (csr_array((count, count)),) * 2
        routes = np.split(amplifiers.indices, amplifiers.indptr[1:-1])
        order = np.array(sorted(range(count), key=lambda i: routes[i].tolist()))
        groups = np.array_split(order, -(-count // GROUP) if noise else count)
        group, ripple_at, link_counts = np.zeros(count, int), np.zeros(count, int), []
        for index, members in enumerate(groups):
            links = np.unique(np.concatenate([routes[i] for i in members]))
            link_counts.append(len(links))
            group[members], ripple_at[members] = index, 2 * (len(links) + np.arange(len(members)))
            for i in members:
                routes[i] = 2 * np.searchsorted(links, routes[i])
        totals = np.repeat(amplifiers.sum(axis=1), np.diff(amplifiers.indptr))
        return cls(
            np.cumsum([0, *map(len, groups)]),
            order,
            np.array(link_counts),
            group,
            ripple_at,
            amplifiers.indptr.astype(int),
            np.concatenate(routes),
            amplifiers.data,
            amplifiers.data / totals,
            cross.indptr.astype(int),
            cross.indices.astype(int),
            cross.data.astype(float),
            cross.T.tocsr().data.astype(float),  # sharing a fibre is mutual, so the places are the same
            noise.own if noise else np.zeros(count),
            noise.fixed if noise else np.zeros(count),
            10 ** (-np.full(count, rules.transceiver_snr_db if noise else rules.planned_snr_db) / 10),
        )


class Beliefs(NamedTuple):
    """For each episode. Between steps they are a forecast of the next cycle."""

    mean: np.ndarray  # [episodes, groups, unknowns]
    covariance: np.ndarray
    last: np.ndarray  # the mean as it was after the last reports
    scatter: np.ndarray  # [episodes, lightpaths]: the recent mean square of a report's surprise

    @classmethod
    def blank(cls, model: TwinModel, episodes: int) -> "Beliefs":
        """Room for them. `perceive` fills it when an episode starts."""
        shape = episodes, len(model.link_counts), int(model.ripple_at.max()) + 2
        covariance = np.zeros((*shape, shape[-1]), np.float32)
        return cls(np.zeros(shape), covariance, np.zeros(shape), np.zeros((episodes, len(model.own))))


class Forecast(NamedTuple):
    """Each lightpath's next cycle, [episodes, lightpaths], in noise over signal at the planned power."""

    amplifiers: np.ndarray
    own: np.ndarray
    fixed: np.ndarray
    kerr: np.ndarray  # the factor on the interference that it was planned to suffer
    ripple_square: np.ndarray
    spread_db: np.ndarray  # the standard deviation of its SNR
