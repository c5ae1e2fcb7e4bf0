"""What the radio meets: path loss, fading and interferers. The path depends on the seed alone."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cds_gym._support.checks import from_fields, number, one_of, whole
from cds_gym._support.kernels import inline, kernel, random_bits, uniform
from cds_gym.radio.rules import MISSIONS, MODULATIONS

SNR_DB, INTERFERENCE_DB, SNR_ERROR_DB, INTERFERENCE_ERROR_DB = range(4)  # the columns of a path


@dataclass(frozen=True)
class Scenario:
    """How episodes are drawn. A pair is a range that each episode draws from, evenly."""

    cycles: int = 128
    modulations: int = 4
    mission: str = "mixed"  # or one of MISSIONS
    snr_db: tuple[float, float] = (12.0, 28.0)  # the mean SNR at a power of 0 dBm
    # The scattered share of the power: 0 is no fading, 0.2 Rician K = 4, 1 Rayleigh.
    fading_share: float = 0.2
    fading_correlation: float = 0.95  # of the scattered field, from one cycle to the next
    interferers: int = 3  # each keeps its strength through the episode; at most one is on
    interferer_db: tuple[float, float] = (5.0, 25.0)  # an interferer's power over the noise
    dwell_cycles: float = 8.0  # the mean time for which an interferer, or quiet, lasts
    schedule: tuple[int, int] | None = None  # instead: one interferer, on from the first cycle to the second
    meter_error_db: float = 0.25  # the deviation of the SNR and interference meters

    def __post_init__(self) -> None:
        whole("cycles", self.cycles, 1, 100_000)
        whole("modulations", self.modulations, 1, len(MODULATIONS))
        one_of("mission", self.mission, (*MISSIONS, "mixed"))
        number("fading_share", self.fading_share, 0, 1)
        number("fading_correlation", self.fading_correlation, 0, 1)
        whole("interferers", self.interferers, 0, 1000)
        number("dwell_cycles", self.dwell_cycles, 1, 1e9)
        number("meter_error_db", self.meter_error_db, 0, 20)
        self._check_pair("snr_db", number, -60, 80)
        self._check_pair("interferer_db", number, -60, 80)
        if self.schedule is not None:
            self._check_pair("schedule", whole, 0, 100_000)

    def _check_pair(self, name: str, check: Any, low: int, high: int) -> None:
        pair = getattr(self, name)
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise ValueError(f"{name} must be a pair (low, high), not {pair!r}")
        first = check(f"the start of {name}", pair[0], low, high)
        object.__setattr__(self, name, (first, check(f"the end of {name}", pair[1], first, high)))

    def draw(self, key: int) -> np.ndarray:
        """The hidden path of episode `key`: a row for each cycle and one more, in the columns named above."""
        fading = float(self.fading_share), float(self.fading_correlation)
        turns = int(self.interferers), 1 / self.dwell_cycles, self.schedule or (-1, -1)
        path = np.empty((self.cycles + 1, 4))
        _draw(path, key, self.snr_db, self.interferer_db, *fading, *turns, float(self.meter_error_db))
        return path


SCENARIOS = {
    "recurring": Scenario(),
    "paper": Scenario(
        cycles=30,
        modulations=1,
        mission="ber",
        snr_db=(10.0, 10.0),
        fading_share=0.0,
        interferers=1,
        interferer_db=(25.0, 25.0),
        schedule=(10, 20),
    ),
}


def find_scenario(scenario: str | Scenario | Mapping[str, Any], mission: str | None = None) -> Scenario:
    """A scenario from its name, or from a mapping of changes to the default one."""
    if isinstance(scenario, Scenario | Mapping):
        scenario = from_fields(Scenario, "scenario", scenario)
    else:
        one_of("scenario", scenario, SCENARIOS)
        scenario = SCENARIOS[scenario]
    return scenario if mission is None else replace(scenario, mission=mission)


@inline
def _between(ends: tuple[float, float], key: int, counter: int) -> float:
    return ends[0] + (ends[1] - ends[0]) * uniform(random_bits(key, counter))


@inline
def _normal_pair(key: int, counter: int) -> complex:
    """Two independent standard normal numbers, by Box and Muller's method. Takes two counters."""
    radius = math.sqrt(-2 * math.log(1 - uniform(random_bits(key, counter))))
    angle = 2 * math.pi * uniform(random_bits(key, counter + 1))
    return complex(radius * math.cos(angle), radius * math.sin(angle))


@kernel
def _draw(
    path: np.ndarray,
    key: int,
    snr_db: tuple[float, float],
    interferer_db: tuple[float, float],
    share: float,
    correlation: float,
    interferers: int,
    switch_chance: float,
    schedule: tuple[int, int],
    meter_error_db: float,
) -> None:
    # Counter 0 draws the mean SNR, 1 to `interferers` their strengths, and each cycle takes six more.
    mean_snr_db = _between(snr_db, key, 0)
    scattered, source, rise_db = 0j, 0, 0.0  # source 0 is quiet
    for cycle in range(len(path)):
        counter = interferers + 1 + 6 * cycle
        kept = correlation if cycle else 0.0
        scattered = kept * scattered + math.sqrt((1 - kept**2) * share / 2) * _normal_pair(key, counter)
        gain = (math.sqrt(1 - share) + scattered.real) ** 2 + scattered.imag**2

        before, choice = source, uniform(random_bits(key, counter + 2))
        if schedule[0] >= 0:
            source = int(interferers > 0 and schedule[0] <= cycle < schedule[1])
        elif cycle == 0:
            source = int(choice * (interferers + 1))
        elif uniform(random_bits(key, counter + 3)) < switch_chance:
            source = (source + 1 + int(choice * interferers)) % (interferers + 1)
        if source != before:
            rise_db = (
                10 * math.log10(1 + 10 ** (_between(interferer_db, key, source) / 10)) if source else 0.0
            )

        errors = meter_error_db * _normal_pair(key, counter + 4)
        path[cycle, SNR_DB] = mean_snr_db + 10 * math.log10(gain + 1e-12)
        path[cycle, INTERFERENCE_DB] = rise_db
        path[cycle, SNR_ERROR_DB] = errors.real
        path[cycle, INTERFERENCE_ERROR_DB] = errors.imag
