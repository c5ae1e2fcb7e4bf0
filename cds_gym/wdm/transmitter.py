"""Nyquist-WDM channels as one periodic field, built in the frequency domain so that nothing is truncated."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cds_gym._support.checks import number, whole
from cds_gym.fiber.formats import as_format
from cds_gym.fiber.link import watts
from cds_gym.fiber.solver.batches import MAX_SAMPLES
from cds_gym.wdm.channels import TOUCHING_GHZ, WDMChannel, band_thz, checked_channels

LEAST_SYMBOLS = 256


@dataclass(frozen=True, eq=False)
class Signal:
    """A `field` [2, samples] in √W around `carrier_thz`, and what each channel `sent`, [2, symbols]."""

    field: np.ndarray
    sample_rate_hz: float
    carrier_thz: float
    channels: tuple[WDMChannel, ...]
    sent: tuple[np.ndarray, ...]


class Slot(NamedTuple):
    """A channel's place in the field's spectrum: its centre bin, the bins beside it and the pulse on each."""

    symbols: int
    centre: int
    offsets: np.ndarray
    pulse: np.ndarray


def slot(channel: WDMChannel, carrier_thz: float, seconds: float) -> Slot:
    """A period holds a whole number of symbols and cycles, which moves a rate by less than one in `symbols`.

    The solver's field turns as exp(−jω₀t), so a higher optical frequency is a lower bin.
    """
    symbols = math.floor(channel.symbol_rate_gbd * 1e9 * seconds + 1e-6)
    first = math.floor((carrier_thz - channel.frequency_thz) * 1e12 * seconds - symbols / 2 + 0.50001)
    skirt = math.floor(channel.roll_off * symbols / 2)
    offsets = np.arange(-skirt, symbols + skirt) - symbols // 2
    # Measured from between the bins, a bin and its alias lie equally far on either side of the band's edge.
    beyond = np.abs(offsets - offsets.mean()) - symbols / 2
    pulse = np.cos(np.pi / 4 * (1 + np.clip(beyond / max(skirt, 0.5), -1, 1)))
    return Slot(symbols, first + symbols // 2, offsets, pulse)


def sampling(channels: Sequence[WDMChannel], symbols: int, sample_rate_hz: float | None) -> tuple[float, int]:
    """The sample rate, and a power of two of samples that gives the slowest channel `symbols` or more.

    At the default of twice the band's width, no first-order product of four-wave mixing folds into the band.
    """
    width_hz = band_thz(channels)[1] * 1e12
    clock = number("sample_rate_hz", 2 * width_hz if sample_rate_hz is None else sample_rate_hz, 1, 1e16)
    if clock < width_hz - TOUCHING_GHZ * 1e9:
        raise ValueError(
            f"the channels span {width_hz / 1e9:,.1f} GHz, and do not fit the sample rate of {clock:.4g} Hz"
        )
    seconds = symbols / min(channel.symbol_rate_gbd for channel in channels) / 1e9
    samples = 1 << math.ceil(math.log2(seconds * clock) - 1e-12)
    if samples > MAX_SAMPLES:
        raise ValueError(
            f"{symbols:,} symbols at a sample rate of {clock / 1e9:,.0f} GHz need {samples:,} samples, and "
            f"{MAX_SAMPLES:,} are allowed: take fewer symbols, a narrower band or a shorter link"
        )
    return clock, samples


def modulate(
    channels: Sequence[WDMChannel],
    rng: np.random.Generator,
    symbols: int = 8192,
    sample_rate_hz: float | None = None,
) -> Signal:
    """Fresh data on every channel, each at exactly its power. `sampling` gives the sizes."""
    from scipy import fft

    channels = checked_channels(channels)
    clock, samples = sampling(channels, whole("symbols", symbols, LEAST_SYMBOLS, MAX_SAMPLES), sample_rate_hz)
    carrier_thz, spectrum, sent = band_thz(channels)[0], np.zeros((2, samples), np.complex64), []
    for channel in channels:
        place, format = slot(channel, carrier_thz, samples / clock), as_format(channel.format)
        sent.append(format.draw((2, place.symbols), rng))
        own = fft.fft(format.symbols(sent[-1]))[:, place.offsets % place.symbols] * place.pulse
        own *= math.sqrt(watts(channel.power_dbm) / 2) / np.linalg.norm(own, axis=1, keepdims=True)
        spectrum[:, (place.centre + place.offsets) % samples] += own
    return Signal(fft.ifft(spectrum, norm="forward"), clock, carrier_thz, channels, tuple(sent))
