"""What a transmitter is asked to send on one wavelength."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from cds_gym._support.checks import number, whole
from cds_gym.fiber.formats import Format, as_format

MAX_CHANNELS = 4096
LIMITS = {"frequency_thz": (150, 400), "symbol_rate_gbd": (0.1, 2000), "power_dbm": (-60, 30)}
TOUCHING_GHZ = 1e-3  # an overlap that is only the rounding of two frequencies


@dataclass(frozen=True)
class WDMChannel:
    """Root-raised-cosine pulses in both polarisations. `power_dbm` is the launch power of both together."""

    frequency_thz: float = 193.4
    symbol_rate_gbd: float = 64.0
    power_dbm: float = 0.0
    format: Format | str = "16qam"
    roll_off: float = 0.1

    def __post_init__(self) -> None:
        for name, limits in (*LIMITS.items(), ("roll_off", (0, 1))):
            object.__setattr__(self, name, number(name, getattr(self, name), *limits))
        object.__setattr__(self, "format", as_format(self.format))

    @property
    def edges_thz(self) -> tuple[float, float]:
        """The lowest and highest frequency that carry power."""
        half = self.symbol_rate_gbd * (1 + self.roll_off) / 2e3
        return self.frequency_thz - half, self.frequency_thz + half


def comb(
    count: int, spacing_ghz: float = 75.0, centre_thz: float = 193.4, **settings: Any
) -> list[WDMChannel]:
    """Evenly spaced channels that share the other `settings` of a `WDMChannel`."""
    count, spacing_ghz = whole("count", count, 1, MAX_CHANNELS), number("spacing_ghz", spacing_ghz, 0)
    return [
        WDMChannel(centre_thz + (i - (count - 1) / 2) * spacing_ghz / 1e3, **settings) for i in range(count)
    ]


def checked_channels(channels: Sequence[WDMChannel]) -> tuple[WDMChannel, ...]:
    """The channels, in their own order, if no two overlap."""
    if not isinstance(channels, Sequence) or not all(isinstance(each, WDMChannel) for each in channels):
        raise ValueError(f"channels must be a list of cds_gym.wdm.WDMChannel, not {channels!r:.60}")
    whole("the number of channels", len(channels), 1, MAX_CHANNELS)
    for low, high in pairwise(sorted(channels, key=lambda channel: channel.frequency_thz)):
        if (overlap_ghz := 1e3 * (low.edges_thz[1] - high.edges_thz[0])) > TOUCHING_GHZ:
            raise ValueError(
                f"the channels at {low.frequency_thz:.4f} and {high.frequency_thz:.4f} THz overlap by "
                f"{overlap_ghz:.3g} GHz: each is symbol_rate_gbd × (1 + roll_off) wide"
            )
    return tuple(channels)


def band_thz(channels: Sequence[WDMChannel]) -> tuple[float, float]:
    """The middle and the width of the band that the channels span."""
    low, high = min(each.edges_thz[0] for each in channels), max(each.edges_thz[1] for each in channels)
    return (low + high) / 2, high - low
