"""The Gaussian-noise model of a whole network, as sparse matrices over its lightpaths."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cds_gym.wdm.gaussian_noise import noise_terms
from cds_gym.wdm.lightpaths import Lightpath
from cds_gym.wdm.network import Network

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class NetworkNoise(NamedTuple):
    """Each lightpath's noise over signal, in parts, when all are launched at the planned power."""

    amplifiers: "csr_array"  # [lightpaths, links]; falls with the lightpath's power
    own: np.ndarray  # [lightpaths]; grows with its square, and backpropagation cancels a share
    cross: "csr_array"  # [lightpaths, lightpaths]; grows with the square of the neighbour's power
    fixed: np.ndarray  # [lightpaths], without the transceivers

    @classmethod
    def of(cls, network: Network, lightpaths: Sequence[Lightpath]) -> "NetworkNoise":
        """Time and memory grow with the pairs of lightpaths that share a link."""
        from scipy.sparse import csr_array

        grid, count = network.grid, len(lightpaths)
        watts = 1e-3 * 10 ** (grid.power_dbm / 10)
        frequencies = grid.frequency_thz([lightpath.slot for lightpath in lightpaths])
        crossing: dict[int, list[int]] = {}
        for index, lightpath in enumerate(lightpaths):
            for link in network.links_of(lightpath.route):
                crossing.setdefault(link, []).append(index)
        amplifiers, pairs, own = [], [], np.zeros(count)
        for link, members in crossing.items():
            on, fibre = np.array(members, np.int32), network.links[link]
            terms = noise_terms(fibre.spans, frequencies[on], grid.symbol_rate_gbd, fibre.power_offsets_db)
            interference = terms.interference_per_w2 * watts**2
            own[on] += interference.diagonal()
            victims, causes = np.nonzero(~np.eye(len(on), dtype=bool))
            pairs.append((interference[victims, causes], on[victims], on[causes]))
            amplifiers.append((terms.amplifier_w / watts, on, np.full_like(on, link)))

        def summed(entries: list, columns: int) -> csr_array:
            values, *places = map(np.concatenate, zip(*entries, strict=True))
            return csr_array((values, tuple(places)), (count, columns))

        fixed = np.array([network.fixed_noise(each.route, grid.symbol_rate_gbd) for each in lightpaths])
        return cls(summed(amplifiers, len(network.links)), own, summed(pairs, count), fixed)

    def total(self, power_db: np.ndarray | float = 0.0, cancelled: np.ndarray | float = 0.0) -> np.ndarray:
        """The sum, [..., lightpaths], at powers over the planned one and with shares of `own` cancelled."""
        power = 10 ** (np.asarray(power_db) / 10) * np.ones_like(self.own)
        kerr = self.own * (1 - cancelled) * power**2 + (self.cross @ power.T**2).T
        return self.amplifiers.sum(axis=1) / power + kerr + self.fixed
