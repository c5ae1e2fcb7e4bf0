"""GNPy parses its two files and designs the network. We take the fibres, powers and noise figures from it."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from cds_gym.fiber.link import LIGHT_M_PER_S, Span
from cds_gym.wdm.gnpy.route import Amplifier, Fibre, Route
from cds_gym.wdm.network import Grid, Network, OpticalLink

MAX_FILE_BYTES = 64 << 20
_REFUSED = {"RamanFiber": "Raman spans", "Multiband_amplifier": "several bands"}
_NODES = ("Transceiver", "Roadm")
File = str | os.PathLike[str]


def read_gnpy(network_json: File, equipment_json: File) -> "GnpyDesign":
    """The network of a GNPy topology file, as GNPy designs it with an equipment library.

    An amplifier's own JSON file, if the library names one, lies beside the library.
    """
    topology, equipment = Path(network_json).expanduser(), Path(equipment_json).expanduser()
    library = _text(equipment)
    named = sorted(set(re.findall(r'_config_from_json"\s*:\s*"([^"]+)"', library)))
    configs = tuple((name, _text(path)) for name in named if (path := equipment.parent / name).is_file())
    return _design(str(topology), _text(topology), str(equipment), library, configs)


class GnpyDesign:
    """A designed network: `route` follows one route in full detail, and `network` is for FiberWDM-v0."""

    def __init__(self, graph: Any, equipment: dict[str, Any], request: Any) -> None:
        self._graph, self._equipment, self._request = graph, equipment, request
        self._transceivers = {element.uid: element for element in graph if _kind(element) == "Transceiver"}

    @property
    def transceivers(self) -> tuple[str, ...]:
        """The names that `route` takes."""
        return tuple(self._transceivers)

    def route(self, source: str, target: str) -> Route:
        """The equipment file's own comb, along the least length of fibre between two transceivers."""
        import networkx as nx

        for name in (source, target):
            if name not in self._transceivers:
                known = ", ".join(self.transceivers)
                raise ValueError(f"the network has no transceiver {name!r}; it has {known:.400}")
        if source == target:
            raise ValueError(f"a route needs two transceivers, not {source!r} twice")
        ends = self._transceivers[source], self._transceivers[target]
        view = nx.restricted_view(self._graph, set(self._transceivers.values()) - set(ends), ())
        try:
            path = nx.shortest_path(view, *ends, weight="weight")
        except nx.NetworkXNoPath:
            raise ValueError(f"no route leads from {source!r} to {target!r}") from None
        with _blamed(f"the route from {source!r} to {target!r}"):
            return self._follow(path, self._comb(path))

    @cached_property
    def network(self) -> Network:
        """Links between add-drop nodes, on the equipment file's grid. Of parallel links, the shortest."""
        request, links = self._request, dict[tuple[str, str], OpticalLink]()
        power_dbm = round(float(10 * np.log10(1e3 * request.power)), 6)
        with _blamed("the network's links"):
            comb = self._comb(list(self._graph))
            for path in self._chains():
                launched = copy(comb)
                launched.pch = comb.pch
                if _kind(path[0]) == "Roadm":
                    target_dbm = path[0].get_per_degree_power(path[1].uid, comb)
                    launched.apply_gain_db(target_dbm - comb.pch_dbm)
                link = self._follow(path, launched).as_link(power_dbm)
                ends = link.source, link.target
                links[ends] = min(links.get(ends, link), link, key=lambda each: each.length_km)
            spacing_ghz, rate_gbd = request.spacing / 1e9, request.baud_rate / 1e9
            grid = Grid(
                len(comb.frequency), float(comb.frequency[0] / 1e12), spacing_ghz, rate_gbd, power_dbm
            )
            nodes = (element for element in self._graph if _kind(element) in _NODES)
            noise = {self._name(node): self._add_drop_osnr_db(node, comb) for node in nodes}
            return Network(tuple(links.values()), grid, noise)

    def _comb(self, elements: list[Any]) -> Any:
        """The channels that all amplifiers among the elements pass, as the transmitter sends them."""
        from gnpy.core.info import create_input_spectral_information
        from gnpy.topology.request import filter_si

        keys = ("f_min", "f_max", "roll_off", "baud_rate", "spacing", "tx_osnr", "tx_power")
        settings = {key: getattr(self._request, key) for key in keys}
        comb = create_input_spectral_information(**settings, delta_pdb=self._request.offset_db)
        return filter_si(elements, self._equipment, comb)

    def _follow(self, path: list[Any], comb: Any) -> Route:
        """Carry the comb's powers, and none of GNPy's interference, through all between the path's ends."""
        fibres, amplifiers, node_noise = list[Fibre](), list[Amplifier](), 10 ** (-comb.tx_osnr / 10)
        # Copies, because an amplifier that saturates keeps its lowered gain.
        for before, element, after in zip(path, map(copy, path[1:-1]), path[2:], strict=False):
            if _kind(element) == "Fiber":
                fibres.append(_cross(element, comb))
            elif _kind(element) == "Edfa":
                input_w = comb.pch / 10 ** ((element.in_voa or 0) / 10)
                comb = element(comb)
                amplifiers.append(Amplifier(len(fibres), input_w, 10 ** (element.nf / 10)))
            elif _kind(element) == "Roadm":
                comb = element(comb, degree=after.uid, from_degree=before.uid)
                node_noise = node_noise + _roadm_noise(element, before.uid, after.uid, comb)
            else:
                comb = element(comb)
        nodes = tuple(dict.fromkeys(self._name(element) for element in path if _kind(element) in _NODES))
        rate_gbd = self._request.baud_rate / 1e9
        return Route(nodes, comb.frequency / 1e12, rate_gbd, tuple(fibres), tuple(amplifiers), node_noise)

    def _chains(self) -> Iterator[list[Any]]:
        """The elements from each node to the next, with both."""
        for start, first in self._graph.edges:
            if _kind(start) in _NODES:
                path = [start, first]
                while _kind(path[-1]) not in _NODES and len(path) <= len(self._graph):
                    if len(following := list(self._graph.successors(path[-1]))) != 1:
                        raise ValueError(f"{path[-1].uid!r} leads to {len(following)} elements, not to one")
                    path += following
                if self._name(start) != self._name(path[-1]):
                    yield path

    def _name(self, node: Any) -> str:
        """A ROADM and its transceiver are one node, which has the transceiver's name."""
        beside = (each.uid for each in self._graph.successors(node) if _kind(each) == "Transceiver")
        return next(beside, node.uid) if _kind(node) == "Roadm" else node.uid

    def _add_drop_osnr_db(self, node: Any, comb: Any) -> float:
        """With the transmitter's noise, which each end then brings by half."""
        roadms = [each for each in (node, *self._graph.successors(node)) if _kind(each) == "Roadm"][:1]
        paths = {path.path_type: (roadm, path) for roadm in roadms for path in roadm.roadm_paths}
        noise = 10 ** (-comb.tx_osnr / 10)
        for roadm, path in (paths[kind] for kind in ("add", "drop") if kind in paths):
            noise = noise + _roadm_noise(roadm, path.from_degree, path.to_degree, comb)
        return float(-10 * np.log10(noise.mean()))


@lru_cache(maxsize=4)  # a comparison makes its environment many times; the texts are in the key
def _design(
    topology: str, topology_text: str, equipment: str, library_text: str, configs: tuple[tuple[str, str], ...]
) -> GnpyDesign:
    try:
        with np.printoptions():  # which importing GNPy changes
            from gnpy.tools import json_io, worker_utils
    except ImportError as error:
        raise ValueError(f"GNPy's files need the gnpy extra: pip install 'cds-gym[gnpy]' ({error})") from None
    with _blamed(equipment):
        amplifier_files = json_io.DEFAULT_EXTRA_CONFIG | {name: json.loads(text) for name, text in configs}
        data = json_io.yang_to_legacy(json.loads(library_text))
        if "elements" in data:
            raise ValueError("this is a topology, and the equipment library comes second")
        library = json_io._equipment_from_json(data, amplifier_files)
    with _blamed(topology):
        data = json_io.yang_to_legacy(json.loads(topology_text))
        _refuse({element["uid"]: element["type"] for element in data["elements"]})
        graph, request, _ = worker_utils.designed_network(library, json_io.network_from_json(data, library))
        _refuse({element.uid: _kind(element) for element in graph})  # the design adds amplifiers
    return GnpyDesign(graph, library, request)


def _refuse(kinds: dict[str, str]) -> None:
    for name, kind in kinds.items():
        if kind in _REFUSED:
            raise ValueError(f"{name!r} is a {kind}, and the model cannot hold {_REFUSED[kind]}")


def _cross(fiber: Any, comb: Any) -> Fibre:
    """Take the comb through one of GNPy's fibres."""
    middle, km = comb.frequency.mean(), fiber.params.length / 1e3
    beta2, loss = np.ravel(fiber.beta2(comb.frequency)), 1e3 * fiber.loss_coef_func(comb.frequency)
    slope = np.gradient(beta2, comb.frequency).mean() if len(beta2) > 1 else 0
    span = Span(
        length_km=km,
        loss_db_per_km=float(loss.mean()),
        beta2_ps2_per_km=1e27 * float(beta2.mean()),
        gamma_per_w_km=1e3 * float(fiber.gamma(middle)),
        beta3_ps3_per_km=1e39 * float(slope) / (2 * np.pi),
        wavelength_nm=1e9 * LIGHT_M_PER_S / middle,
    )
    comb.apply_attenuation_db(fiber.params.con_in + fiber.params.att_in)
    fibre = Fibre(
        span, comb.pch, (fiber.gamma(comb.frequency) / fiber.gamma(middle)) ** 2 * loss.mean() / loss
    )
    comb.apply_attenuation_db(loss * km - 10 * np.log10(fiber.lumped_losses).sum() + fiber.params.con_out)
    return fibre


def _roadm_noise(roadm: Any, before: str, after: str, comb: Any) -> Any:
    osnr_db = roadm.get_impairment("roadm-osnr", comb.frequency, from_degree=before, degree=after)
    return 0 if osnr_db is None else 10 ** (-osnr_db / 10)


def _kind(element: Any) -> str:
    return type(element).__name__


def _text(path: Path) -> str:
    with _blamed(str(path)):
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than {MAX_FILE_BYTES >> 20} MB")
        return path.read_text(encoding="utf-8-sig")


@contextmanager
def _blamed(subject: str) -> Iterator[None]:
    """GNPy meets a bad file with errors of many kinds, and none names the file."""
    try:
        yield
    except json.JSONDecodeError as error:
        raise ValueError(f"{subject}: line {error.lineno}: it is not valid JSON ({error.msg})") from None
    except KeyError as error:
        raise ValueError(f"{subject}: GNPy finds no {error}") from error
    except Exception as error:
        raise ValueError(f"{subject}: {error!s:.1000}") from error
