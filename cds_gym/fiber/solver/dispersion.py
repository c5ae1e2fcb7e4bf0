"""A stretch of fibre's dispersion in units of the clock, and its all-pass response."""

from typing import Any, NamedTuple

import numpy as np


class Dispersion(NamedTuple):
    """β2·length·(sample rate)² and β3·length·(sample rate)³."""

    second: float
    third: float = 0.0

    def mean_with(self, other: "Dispersion") -> "Dispersion":
        """Half of this stretch and then half of the other."""
        return Dispersion((self.second + other.second) / 2, (self.third + other.third) / 2)


def dispersion_phase(dispersion: Dispersion, omega: Any) -> Any:
    """The phase gained by exp(jωt), with ω in radians a sample: a number, an array or a tensor."""
    return omega * omega * (dispersion.second / 2 - dispersion.third / 6 * omega)


def dispersion_response(samples: int, dispersion: Dispersion) -> np.ndarray:
    """The response at each bin of an FFT."""
    return np.exp(1j * dispersion_phase(dispersion, 2 * np.pi * np.fft.fftfreq(samples)))
