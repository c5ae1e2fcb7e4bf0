"""GNPy's files. `gnpy_routes.npz` holds GNPy 3.0.1's figures; run this file to store them anew."""

import json
import subprocess
import sys
from copy import deepcopy
from importlib.util import find_spec
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from cds_gym.fiber import Span
from cds_gym.wdm import read_gnpy
from cds_gym.wdm.gaussian_noise import noise_terms
from cds_gym.wdm.gnpy.route import Amplifier, Fibre, Route
from cds_gym.wdm.lightpaths import shortest_route
from cds_gym.wdm.network import noise_of_osnr

STORED = Path(__file__).with_name("gnpy_routes.npz")
EXAMPLES = find_spec("gnpy") and Path(find_spec("gnpy").origin).parent / "example-data"
needs_gnpy = pytest.mark.skipif(not EXAMPLES, reason="needs the gnpy extra")
SWEDEN = "Sweden_OpenROADMv5_example_network.json", "eqpt_config_openroadm_ver5.json"
MESH = "meshTopologyExampleV2.json", "eqpt_config.json"
ROUTES = {
    "Stockholm": (SWEDEN, "trx_Stockholm", "trx_Gothenburg"),
    "Umeå": (SWEDEN, "trx_Umeå", "trx_Malmö"),
    "Brest": (MESH, "trx Brest_KLA", "trx Vannes_KBE"),
    "Lannion": (MESH, "trx Lannion_CAS", "trx Lorient_KMA"),  # with splices between fibres
}


def example(files):
    return read_gnpy(*(EXAMPLES / name for name in files))


def gnpy_gsnr_db(files, pairs):
    """By the steps of `gnpy-transmission-example`."""
    with np.printoptions():
        from gnpy.tools import json_io, worker_utils
        from gnpy.topology.request import compute_constrained_path, propagate
    equipment = json_io.load_equipments_and_configs(EXAMPLES / files[1], [], [])
    graph = json_io.load_network(EXAMPLES / files[0], equipment)
    graph, request, _ = worker_utils.designed_network(equipment, graph)
    for request.source, request.destination in pairs:
        request.nodes_list = [request.destination]
        path = deepcopy(compute_constrained_path(graph, request))
        propagate(path, request, equipment)
        yield path[-1].snr


def stored(name):
    with np.load(STORED) as file:
        data = {key.partition("/")[2]: file[key].astype(float) for key in file if key.startswith(name)}
    fibres = map(Fibre, (Span(*row) for row in data["spans"]), data["launch_w"], data["kerr_scale"])
    amplifiers = map(Amplifier, data["places"].astype(int), data["input_w"], data["noise_factor"])
    comb = data["frequencies_thz"], float(data["symbol_rate_gbd"])
    return Route(("A", "B"), *comb, tuple(fibres), tuple(amplifiers), data["node_noise"]), data["gsnr_db"]


def link_noise(link, frequencies_thz, symbol_rate_gbd, power_dbm):
    """As FiberWDM-v0 finds it, with every slot lit."""
    watts = np.full(len(frequencies_thz), 1e-3 * 10 ** (power_dbm / 10))
    terms = noise_terms(link.spans, frequencies_thz, symbol_rate_gbd, link.power_offsets_db)
    return terms.amplifier_w / watts + terms.interference_per_w2 @ watts**2


@pytest.mark.parametrize("name", ROUTES)
def test_every_channel_matches_gnpys_stored_figures(name):
    route, expected = stored(name)
    assert route.gsnr_db() == pytest.approx(expected, abs=0.01)


def test_the_stored_figures_are_those_that_gnpys_command_prints():
    assert stored("Stockholm")[1][[0, 47, 95]] == pytest.approx([15.92, 15.04, 15.66], abs=0.006)


@pytest.mark.parametrize("name", ["Stockholm", "Brest", "Lannion"])
def test_a_route_as_plain_spans_keeps_its_noise(name):
    route, expected = stored(name)
    link, rate = route.as_link(1.0), route.symbol_rate_gbd
    noise = link_noise(link, route.frequencies_thz, rate, 1.0) + noise_of_osnr(link.fixed_osnr_db, rate)
    assert -10 * np.log10(noise + route.node_noise * rate / 12.5) == pytest.approx(expected, abs=0.2)


def test_a_missing_extra_and_a_missing_file_are_named(tmp_path, monkeypatch):
    (file := tmp_path / "a.json").write_text("{}")
    with pytest.raises(ValueError, match=r"b\.json.*No such file"):
        read_gnpy(tmp_path / "b.json", file)
    monkeypatch.setitem(sys.modules, "gnpy.tools", None)
    with pytest.raises(ValueError, match=r"cds-gym\[gnpy\]"):
        read_gnpy(file, file)


@needs_gnpy
@pytest.mark.parametrize("files", [SWEDEN, MESH])
def test_routes_and_the_environments_links_match_gnpy(files):
    design = example(files)
    network, grid = design.network, design.network.grid
    comb = grid.frequency_thz(range(grid.slots)), grid.symbol_rate_gbd, grid.power_dbm
    pairs = [(a, b) for a in design.transceivers[::4] for b in design.transceivers[1::2]]
    for pair, expected in zip(pairs, gnpy_gsnr_db(files, pairs), strict=True):
        assert design.route(*pair).gsnr_db() == pytest.approx(expected, abs=0.01)
        nodes = shortest_route(network, *pair)
        noise = sum(link_noise(network.links[at], *comb) for at in network.links_of(nodes))
        noise += network.fixed_noise(nodes, grid.symbol_rate_gbd)
        assert -10 * np.log10(noise) == pytest.approx(expected, abs=0.3)


@needs_gnpy
@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (("raman_edfa_example_network.json", "eqpt_config.json"), "'Span1'.*Raman spans"),
        (("multiband_example_network.json", "eqpt_config_multiband.json"), "Site_A.*several bands"),
        (MESH[::-1], "equipment library comes second"),
        ((SWEDEN[0], "README"), "README"),
    ],
)
def test_what_cannot_be_held_is_refused_by_name(files, cause):
    with pytest.raises(ValueError, match=cause):
        example(files)


@needs_gnpy
def test_the_environment_takes_the_files_in_each_form():
    topology, equipment = (str(EXAMPLES / name) for name in MESH)
    forms = {"network": topology, "equipment": equipment}, {"network": [topology, equipment]}
    demands = [("trx Brest_KLA", "trx Vannes_KBE")] * 76
    for form in (*forms, {"network": example(MESH)}):
        env = gym.make("FiberWDM-v0", demands=demands, transceiver_snr_db=100, **form)
        assert env.unwrapped.rules.planned_snr_db == pytest.approx(stored("Brest")[1], abs=0.2)


def test_a_topology_needs_its_equipment():
    with pytest.raises(ValueError, match="`equipment`"):
        gym.make("FiberWDM-v0", network="topology.json")


@needs_gnpy
def test_an_edited_file_is_read_again(tmp_path):
    topology, file = json.loads((EXAMPLES / "edfa_example_network.json").read_text()), tmp_path / "net.json"
    for km in (80, 60):
        next(each for each in topology["elements"] if each["type"] == "Fiber")["params"]["length"] = km
        file.write_text(json.dumps(topology))
        assert read_gnpy(file, EXAMPLES / MESH[1]).route("Site_A", "Site_B").length_km == km


@needs_gnpy
def test_numpys_print_options_stay_as_they_were():
    script = (
        "import sys, numpy as np, cds_gym.wdm as wdm; before = np.get_printoptions()\n"
        "design = wdm.read_gnpy(*sys.argv[1:]); design.network, design.route(*design.transceivers[:2])\n"
        "assert np.get_printoptions() == before"
    )
    subprocess.run([sys.executable, "-c", script, *(EXAMPLES / name for name in MESH)], check=True)


if __name__ == "__main__":
    from dataclasses import astuple

    arrays = {}
    for name, (files, *ends) in ROUTES.items():
        route = example(files).route(*ends)
        spans, launch_w, kerr_scale = zip(*route.fibres, strict=True)
        places, input_w, noise_factor = zip(*route.amplifiers, strict=True)
        parts = {
            "gsnr_db": next(gnpy_gsnr_db(files, [ends])),
            "spans": [astuple(span) for span in spans],
            "launch_w": launch_w,
            "kerr_scale": kerr_scale,
            "places": places,
            "input_w": input_w,
            "noise_factor": noise_factor,
        } | {key: getattr(route, key) for key in ("frequencies_thz", "symbol_rate_gbd", "node_noise")}
        arrays |= {f"{name}/{key}": np.float32(value) for key, value in parts.items()}
    np.savez_compressed(STORED, **arrays)
