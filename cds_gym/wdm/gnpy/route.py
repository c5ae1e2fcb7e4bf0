"""The fibres and amplifiers along a route, at the powers that a design gave each channel."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cds_gym.fiber.link import PLANCK_J_S, Span
from cds_gym.wdm.gaussian_noise import noise_terms
from cds_gym.wdm.network import OSNR_BANDWIDTH_GHZ, OpticalLink

_PATCH_CORD = Span(length_km=1e-3, gamma_per_w_km=0, noise_figure_db=0)  # between two nodes of one site
_MOST_LIFT = 100


class Fibre(NamedTuple):
    """The span's noise figure is unused: amplifiers are listed apart."""

    span: Span
    launch_w: np.ndarray  # [channels], past the connector
    kerr_scale: np.ndarray  # each channel's interference over the span's, since γ and loss vary over the band


class Amplifier(NamedTuple):
    """`fibres_before` is its place on the route: 0 for a booster at the start."""

    fibres_before: int
    input_w: np.ndarray  # [channels]
    noise_factor: np.ndarray  # the noise figure, not in dB


@dataclass(frozen=True, eq=False)
class Route:
    """A full comb on its way through `nodes`."""

    nodes: tuple[str, ...]
    frequencies_thz: np.ndarray
    symbol_rate_gbd: float
    fibres: tuple[Fibre, ...]
    amplifiers: tuple[Amplifier, ...]
    node_noise: np.ndarray  # 1/OSNR of the transmitter and the ROADMs together, for each channel

    @property
    def length_km(self) -> float:
        """The length of all fibres together."""
        return sum(fibre.span.length_km for fibre in self.fibres)

    def gsnr_db(self) -> np.ndarray:
        """Each channel's SNR in its own bandwidth, from the lowest frequency up.

        Amplifiers hold the power of signal and noise together, so each source of noise takes its share from
        the signal, and the shares multiply.
        """
        signal = np.ones(len(self.frequencies_thz))
        for span, launch_w, kerr_scale in self.fibres:
            terms = noise_terms([span], self.frequencies_thz, self.symbol_rate_gbd)
            signal *= 1 - kerr_scale * (terms.interference_per_w2 @ launch_w**2)
        if (signal <= 0).any():
            raise ValueError(f"the powers along {' → '.join(self.nodes)} are too high for the model")
        for amplifier in self.amplifiers:
            signal /= 1 + self.symbol_rate_gbd * self._noise_per_gbd(amplifier)
        return -10 * np.log10(1 / signal - 1 + self.node_noise * self.symbol_rate_gbd / OSNR_BANDWIDTH_GHZ)

    def as_link(self, power_dbm: float) -> OpticalLink:
        """The band's mean, as spans whose noise follows a launch power that is planned at `power_dbm`."""
        noise = np.zeros(len(self.fibres) + 1)
        for amplifier in self.amplifiers:
            noise[amplifier.fibres_before] += self._noise_per_gbd(amplifier).mean()
        spans, offsets_db = [], []
        for (span, launch_w, _), noise_per_gbd in zip(self.fibres, noise[1:], strict=True):
            gain = 10 ** (span.length_km * span.loss_db_per_km / 10)
            excess = noise_per_gbd * launch_w.mean() / _photon_w_per_gbd(self.frequencies_thz.mean())
            # A span's amplifier has a noise figure of 0 dB or more. For one that is quieter, or missing
            # before a splice, more power in a fibre with a smaller γ is the same to the model.
            lift = np.clip((gain - 1) / max(excess, 1e-9), 1, _MOST_LIFT)
            figure_db = max(10 * np.log10((excess * lift + 1) / gain), 0)
            spans.append(replace(span, noise_figure_db=figure_db, gamma_per_w_km=span.gamma_per_w_km / lift))
            offsets_db.append(10 * np.log10(1e3 * launch_w.mean() * lift) - power_dbm)
        booster_osnr_db = float(-10 * np.log10(noise[0] * OSNR_BANDWIDTH_GHZ)) if noise[0] else None
        ends = self.nodes[0], self.nodes[-1]
        return OpticalLink(*ends, tuple(spans) or (_PATCH_CORD,), tuple(offsets_db), booster_osnr_db)

    def _noise_per_gbd(self, amplifier: Amplifier) -> np.ndarray:
        return _photon_w_per_gbd(self.frequencies_thz) * amplifier.noise_factor / amplifier.input_w


def _photon_w_per_gbd(frequencies_thz: np.ndarray) -> np.ndarray:
    """hν, as a power for each GBd of bandwidth."""
    return PLANCK_J_S * frequencies_thz * 1e21
