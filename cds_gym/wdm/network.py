"""A network as its planner knows it: named nodes, directed links of spans, and a grid of slots."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from cds_gym._support.checks import number, whole
from cds_gym.fiber.link import Span
from cds_gym.wdm.channels import LIMITS, MAX_CHANNELS

OSNR_BANDWIDTH_GHZ = 12.5  # an OSNR counts the noise in 0.1 nm
LINE_LINKS, _LINE_LIGHTPATHS = 6, 64


def noise_of_osnr(osnr_db: float | None, symbol_rate_gbd: ArrayLike) -> np.ndarray:
    """Noise over signal in the signal's own bandwidth. None is no noise."""
    return np.divide(symbol_rate_gbd, OSNR_BANDWIDTH_GHZ) * (0 if osnr_db is None else 10 ** (-osnr_db / 10))


@dataclass(frozen=True)
class Grid:
    """The slots of every link, and the signal that each one carries."""

    slots: int = 64
    first_thz: float = 191.35
    spacing_ghz: float = 75.0
    symbol_rate_gbd: float = 64.0
    power_dbm: float = 2.0  # the planned launch power

    def __post_init__(self) -> None:
        whole("slots", self.slots, 1, MAX_CHANNELS)
        number("first_thz", self.first_thz, *LIMITS["frequency_thz"])
        number("symbol_rate_gbd", self.symbol_rate_gbd, *LIMITS["symbol_rate_gbd"])
        number("spacing_ghz", self.spacing_ghz, self.symbol_rate_gbd, 5000)
        number("power_dbm", self.power_dbm, -30, 20)

    def frequency_thz(self, slot: ArrayLike) -> np.ndarray:
        """The middle of a slot."""
        return self.first_thz + np.asarray(slot) * self.spacing_ghz / 1e3


@dataclass(frozen=True)
class OpticalLink:
    """The spans from one add-drop node to the next, in one direction.

    `power_offsets_db` is the power into each span, over the launch power. `fixed_osnr_db` stands for noise
    that no launch power changes, such as that of a booster behind a ROADM that levels its channels.
    """

    source: str
    target: str
    spans: tuple[Span, ...]
    power_offsets_db: tuple[float, ...] = ()
    fixed_osnr_db: float | None = None

    def __post_init__(self) -> None:
        spans = tuple(self.spans)
        offsets = tuple(number("each of power_offsets_db", db, -40, 40) for db in self.power_offsets_db)
        if not spans or not all(isinstance(span, Span) for span in spans):
            raise ValueError(f"the link {self.name} needs a list of one cds_gym.fiber.Span or more")
        if offsets and len(offsets) != len(spans):
            raise ValueError(f"the link {self.name} has {len(spans)} spans and {len(offsets)} power offsets")
        if self.fixed_osnr_db is not None:
            number("fixed_osnr_db", self.fixed_osnr_db, 0, 200)
        object.__setattr__(self, "spans", spans)
        object.__setattr__(self, "power_offsets_db", offsets or (0.0,) * len(spans))

    @property
    def name(self) -> str:
        """Its two ends."""
        return f"{self.source} → {self.target}"

    @property
    def length_km(self) -> float:
        """The length of all spans together."""
        return sum(span.length_km for span in self.spans)


@dataclass(frozen=True)
class Network:
    """Links, at most one from a node to another.

    `add_drop_osnr_db` gives a node's noise for a lightpath that is both added and dropped by such a node, as
    GNPy states it. So a lightpath takes half of the noise of each of its ends, and none on passing through.
    """

    links: tuple[OpticalLink, ...]
    grid: Grid = Grid()
    add_drop_osnr_db: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "links", tuple(self.links))
        if not self.links or not all(isinstance(link, OpticalLink) for link in self.links):
            raise ValueError("a network needs a list of one cds_gym.wdm.OpticalLink or more")
        for index, link in enumerate(self.links):
            if link.source == link.target or self._indices[link.source, link.target] != index:
                raise ValueError(f"the link {link.name} is listed twice, or ends where it starts")
        for node, osnr_db in self.add_drop_osnr_db.items():
            number(f"add_drop_osnr_db of {node}", osnr_db, 0, 200)

    @cached_property
    def _indices(self) -> dict[tuple[str, str], int]:
        return {(link.source, link.target): index for index, link in enumerate(self.links)}

    @cached_property
    def nodes(self) -> tuple[str, ...]:
        """Their names, in the order in which the links name them."""
        return tuple(dict.fromkeys(node for ends in self._indices for node in ends))

    def links_of(self, route: Sequence[str]) -> list[int]:
        """The places in `links` of the links along a route of nodes."""
        for source, target in pairwise(route):
            if (source, target) not in self._indices:
                raise ValueError(f"the network has no link from {source!r} to {target!r}")
        return [self._indices[ends] for ends in pairwise(route)]

    def fixed_noise(self, route: Sequence[str], symbol_rate_gbd: ArrayLike) -> np.ndarray:
        """The noise over signal along a route that no launch power changes."""
        ends = (self.add_drop_osnr_db.get(node) for node in (route[0], route[-1]))
        links = (self.links[index].fixed_osnr_db for index in self.links_of(route))
        noise = [noise_of_osnr(osnr_db, symbol_rate_gbd) / 2 for osnr_db in ends]
        return np.sum(noise + [noise_of_osnr(osnr_db, symbol_rate_gbd) for osnr_db in links], axis=0)


def line_network(lightpaths: int, rng: np.random.Generator) -> Network:
    """Six links in a row, or six for every 64 lightpaths, of 2 to 8 spans of 70 to 100 km."""
    count = max(LINE_LINKS, -(-LINE_LINKS * lightpaths // _LINE_LIGHTPATHS))
    lengths_km = (rng.integers(70, 101, size=rng.integers(2, 9)).tolist() for _ in range(count))
    return Network(
        tuple(
            OpticalLink(f"node {at}", f"node {at + 1}", tuple(Span(length_km=km) for km in kms))
            for at, kms in enumerate(lengths_km)
        )
    )
