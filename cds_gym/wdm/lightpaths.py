"""Demands become lightpaths: each takes the shortest route, and the first slot that is free all along it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cds_gym._support.checks import whole
from cds_gym.wdm.network import Network

if TYPE_CHECKING:
    import networkx as nx

MAX_LIGHTPATHS = 20_000


@dataclass(frozen=True)
class Lightpath:
    """A signal that keeps one slot of the grid along a route of nodes."""

    route: tuple[str, ...]
    slot: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "route", tuple(self.route))
        if len(self.route) < 2 or len(set(self.route)) < len(self.route):
            raise ValueError(f"a route needs two nodes or more, and none twice, not {self.route}")

    @property
    def name(self) -> str:
        """Its ends and its slot."""
        return f"{self.route[0]} → {self.route[-1]}, slot {self.slot}"


def place(network: Network, demands: Iterable[Sequence[str] | Lightpath]) -> tuple[Lightpath, ...]:
    """A lightpath for each (source, target). A `Lightpath` among them keeps its own route and slot."""
    demands, spectrum = list(demands), _Spectrum(network)
    whole("the number of demands", len(demands), 1, MAX_LIGHTPATHS)
    placed = {at: spectrum.take(each) for at, each in enumerate(demands) if isinstance(each, Lightpath)}
    for at, demand in enumerate(demands):
        if isinstance(demand, Lightpath):
            continue
        if isinstance(demand, str) or not isinstance(demand, Sequence) or len(demand) != 2:
            raise ValueError(f"a demand is a pair of nodes (source, target) or a Lightpath, not {demand!r}")
        route = shortest_route(network, *demand, graph=spectrum.graph)
        if (lightpath := spectrum.first_fit(route)) is None:
            raise ValueError(f"demand {at + 1} finds no slot that is free all along {' → '.join(route)}")
        placed[at] = lightpath
    return tuple(placed[at] for at in range(len(demands)))


def draw(
    network: Network, count: int, rng: np.random.Generator, most_links: int | None = None
) -> tuple[Lightpath, ...]:
    """Lightpaths between random nodes, up to `most_links` apart. A demand with no room is drawn again."""
    import networkx as nx

    whole("lightpaths", count, 1, MAX_LIGHTPATHS)
    spectrum = _Spectrum(network)
    reach = nx.all_pairs_shortest_path_length(spectrum.graph, most_links)
    pairs = [(source, target) for source, targets in reach for target in targets if target != source]
    placed: list[Lightpath] = []
    while len(placed) < count:
        if not pairs:
            raise ValueError(f"the network is full after {len(placed):,} of {count:,} lightpaths")
        at = int(rng.integers(len(pairs)))
        if lightpath := spectrum.first_fit(shortest_route(network, *pairs[at], graph=spectrum.graph)):
            placed.append(lightpath)
        else:
            del pairs[at]
    return tuple(placed)


def shortest_route(
    network: Network, source: str, target: str, *, graph: "nx.DiGraph | None" = None
) -> tuple[str, ...]:
    """The nodes along the least length of fibre."""
    import networkx as nx

    for node in (source, target):
        if node not in network.nodes:
            raise ValueError(f"the network has no node {node!r}; it has {', '.join(network.nodes):.400}")
    try:
        return tuple(nx.shortest_path(graph or _graph(network), source, target, weight="km"))
    except nx.NetworkXNoPath:
        raise ValueError(f"no route leads from {source!r} to {target!r}") from None


def _graph(network: Network) -> "nx.DiGraph":
    import networkx as nx

    return nx.DiGraph((link.source, link.target, {"km": link.length_km}) for link in network.links)


class _Spectrum:
    """Which slots of which links are taken."""

    def __init__(self, network: Network) -> None:
        self.network, self.graph = network, _graph(network)
        self.taken = np.zeros((len(network.links), network.grid.slots), bool)

    def first_fit(self, route: tuple[str, ...]) -> Lightpath | None:
        free = np.flatnonzero(~self.taken[self.network.links_of(route)].any(axis=0))
        return self.take(Lightpath(route, int(free[0]))) if len(free) else None

    def take(self, lightpath: Lightpath) -> Lightpath:
        slot = whole("a lightpath's slot", lightpath.slot, 0, self.network.grid.slots - 1)
        for link in self.network.links_of(lightpath.route):
            if self.taken[link, slot]:
                raise ValueError(f"two lightpaths take slot {slot} of {self.network.links[link].name}")
            self.taken[link, slot] = True
        return lightpath
