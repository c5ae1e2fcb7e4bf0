"""An intensity-modulated optical link with a photodiode, sampled more than once a symbol."""

from dataclasses import dataclass

import numpy as np

from cds_gym._support.checks import number, one_of
from cds_gym.ngnle.channel import Channel

_GUARD_SYMBOLS = 32  # at rest between frames, which holds the filters' tails
_EARLY_SYMBOLS = 0.3  # samples are taken on a pulse's rise, so that they show little of later symbols
_BESSEL = (1.0, 3.0, 3.0)  # the second-order polynomial, for a group delay of 1
_BESSEL_HALF_POINT = 0.9721  # the angular frequency at which two such filters pass half the power


@dataclass(frozen=True)
class DirectDetection(Channel):
    """PAM → band limit → optical field → dispersion → square law → band limit → echoes → noise.

    The observation is [..., dimension, time], with `dimension` samples for each symbol. `taps` are the
    electrical echoes; they and `Channel`'s nonlinearities act after the photodiode.

    Args:
        bandwidth: Where the two Bessel filters together pass half the power, over the symbol rate.
            `memory` divides it.
        modulation_depth: The outer levels' swing of the field, over its mean.
        dispersion: β2 times the length, over the squared symbol time. `memory` scales it by its square.
    """

    situations: int = 4
    observation: str = "vector"
    taps: tuple[complex, ...] = (1.0,)
    bandwidth: float = 0.4
    modulation_depth: float = 0.3
    dispersion: float = 0.0

    def __post_init__(self) -> None:
        one_of("observation", self.observation, ("vector",))
        super().__post_init__()
        number("bandwidth", self.bandwidth, 0.1, 100)
        number("modulation_depth", self.modulation_depth, 1e-3, 1)
        number("dispersion", self.dispersion, -2, 2)

    def _signal(self, labels: np.ndarray, memory: float) -> np.ndarray:
        (frames, time), top = labels.shape, self.situations - 1
        rate, length = 2 * self.dimension, time + _GUARD_SYMBOLS + -time % _GUARD_SYMBOLS
        omega = 2 * np.pi * np.fft.fftfreq(rate * length, 1 / rate)  # the square law doubles the band
        delay = memory * _BESSEL_HALF_POINT / (2 * np.pi * self.bandwidth)
        timing = np.exp(1j * omega * (delay - _EARLY_SYMBOLS / 2))  # the clock follows each filter's delay
        low_pass = timing * _BESSEL[-1] / np.polyval(_BESSEL, 1j * omega * delay)
        fibre = np.exp(0.5j * self.dispersion * (memory * omega) ** 2)
        drive = np.repeat(
            (self.modulation_depth / top * self.levels).astype(np.float32)[labels], rate, axis=1
        )
        field = 1 + np.fft.ifft(np.fft.fft(drive, len(omega)) * (low_pass * fibre).astype(np.complex64))
        spectrum = np.fft.rfft(field.real**2 + field.imag**2 - 1)
        current = np.fft.irfft(spectrum * low_pass[: spectrum.shape[1]].astype(np.complex64))
        samples = current[:, : rate * time : 2].reshape(frames, time, -1) * (
            top / (2 * self.modulation_depth)
        )
        phases = [self._distort(self._filter(samples[..., k], memory)) for k in range(self.dimension)]
        return np.stack(phases, axis=-1)
