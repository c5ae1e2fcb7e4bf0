"""The keyword arguments of FiberWDM-v0, and the problem that they describe."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from cds_gym._support.checks import from_fields, number, one_of, whole
from cds_gym.spec import SPLITS
from cds_gym.wdm.env.noise import NetworkNoise
from cds_gym.wdm.env.rules import NetworkRules
from cds_gym.wdm.gnpy import GnpyDesign, read_gnpy
from cds_gym.wdm.lightpaths import MAX_LIGHTPATHS, draw, place
from cds_gym.wdm.modes import checked_modes, default_modes
from cds_gym.wdm.network import LINE_LINKS, Network, line_network
from cds_gym.wdm.trace import Trace


@dataclass(frozen=True)
class Disturbances:
    """What moves unseen. Levels in dB are standard deviations, and chances are for each cycle."""

    drift_db: float = 0.5  # of each link's loss
    ripple_db: float = 0.5  # of each lightpath's launch power
    memory_cycles: float = 50.0  # over which those two forget
    fault_chance: float = 0.01  # for each sound link
    repair_chance: float = 0.04
    least_fault_db: float = 1.0
    most_fault_db: float = 6.0
    ramp_cycles: float = 8.0  # a fault takes from 1 to this many cycles to reach its depth
    transceiver_db: float = 1.0  # from one transceiver to another
    fluctuation_db: float = 0.1  # of the SNR, new in each cycle
    report_db: float = 0.15  # a report's error
    outage_report_db: float = 1.0

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            low, high = {"db": (0, 20), "chance": (0, 1), "cycles": (1, 1e6)}[name.rpartition("_")[2]]
            number(name, getattr(self, name), low, high)
        number("most_fault_db", self.most_fault_db, self.least_fault_db, 20)


class Plant(NamedTuple):
    """The public rules, and the truth behind them: a model of the noise, or else recorded SNRs."""

    rules: NetworkRules
    disturbances: Disturbances
    transceiver_snr_db: float
    noise: NetworkNoise | None = None
    recorded_db: np.ndarray | None = None
    note: str = ""  # for the report


@dataclass(frozen=True)
class NetworkOptions:
    """docs/network.md explains each one."""

    lightpaths: int | None = None  # to draw; 32, unless demands or telemetry say otherwise
    network: Any = None
    equipment: Any = None  # GNPy's library, if `network` is its topology file
    demands: Any = None
    layout_seed: int = 0  # of the default network, drawn demands and planning errors
    telemetry: Any = None
    split: str = "train"  # of the telemetry
    modes: Any = None
    transceiver_snr_db: float = 21.0
    disturbances: Any = None
    planning_error_db: float = 0.0
    cycles: int = 96
    step_hours: float | None = None  # a quarter, unless telemetry says otherwise
    switch_seconds: float = 90.0
    outage_cost: float = 1.0
    max_price: float = 0.04
    action_type: str = "discrete"

    @classmethod
    def read(cls, settings: dict[str, Any]) -> Plant:
        """The problem that an environment's keyword arguments ask for."""
        options = from_fields(cls, "the environment's settings", settings)
        one_of("split", options.split, SPLITS)
        number("transceiver_snr_db", options.transceiver_snr_db, 0, 100)
        return options._modelled() if options.telemetry is None else options._recorded()

    def read_network(self) -> Network:
        """`network` is a `Network`, what `read_gnpy` returns, or GNPy's topology with its equipment file."""
        network = self.network
        files = list(network) if isinstance(network, list | tuple) else [network]
        files += [] if self.equipment is None else [self.equipment]
        if len(files) == 2 and all(isinstance(file, str | os.PathLike) for file in files):
            return read_gnpy(*files).network
        if len(files) != 1 or not isinstance(network, Network | GnpyDesign):
            raise ValueError(
                "network must be a cds_gym.wdm.Network, or GNPy's topology file with its library as "
                f"`equipment`, not {files!r:.200}"
            )
        return network if isinstance(network, Network) else network.network

    def read_trace(self) -> Trace:
        """`telemetry` is a `Trace`, a file, or a dict of the arguments of `read_telemetry`."""
        if isinstance(self.telemetry, Trace):
            return self.telemetry
        from cds_gym.wdm.telemetry import read_telemetry  # which loads pandas

        settings = self.telemetry if isinstance(self.telemetry, Mapping) else {"file": self.telemetry}
        if not isinstance(settings.get("file"), str | os.PathLike):
            raise ValueError(
                f"telemetry must be a file, a dict with a `file`, or a Trace, not {self.telemetry!r:.80}"
            )
        return read_telemetry(**settings)

    def _modelled(self) -> Plant:
        rng = np.random.default_rng(whole("layout_seed", self.layout_seed, 0, 2**64))
        count = whole("lightpaths", 32 if self.lightpaths is None else self.lightpaths, 1, MAX_LIGHTPATHS)
        given = self.network is not None or self.equipment is not None
        network = self.read_network() if given else line_network(count, rng)
        if self.demands is None:
            lightpaths = draw(network, count, rng, LINE_LINKS if self.network is None else None)
        else:
            lightpaths = place(network, self.demands)
            self._refuse_other_count(len(lightpaths), "demands")
        truth = planned = NetworkNoise.of(network, lightpaths)
        transceiver_snr_db = self.transceiver_snr_db
        if error_db := number("planning_error_db", self.planning_error_db, 0, 4):
            network = _misjudged(network, error_db, rng)
            transceiver_snr_db += error_db * float(rng.choice((-1, 1)))
            planned = NetworkNoise.of(network, lightpaths)
        rules = self._rules(
            names=tuple(lightpath.name for lightpath in lightpaths),
            modes=default_modes(network.grid.symbol_rate_gbd),
            planned_db=tuple(-10 * np.log10(planned.total() + 10 ** (-transceiver_snr_db / 10))),
            network=network,
            lightpaths=lightpaths,
            noise=planned,
            transceiver_snr_db=transceiver_snr_db,
            step_hours=0.25 if self.step_hours is None else self.step_hours,
        )
        changes = {} if self.disturbances is None else self.disturbances
        return Plant(
            rules, from_fields(Disturbances, "disturbances", changes), self.transceiver_snr_db, truth
        )

    def _recorded(self) -> Plant:
        for name in ("network", "equipment", "demands", "disturbances", "planning_error_db", "step_hours"):
            if getattr(self, name):
                raise ValueError(f"telemetry replays a recording, so it cannot be combined with {name}")
        trace = self.read_trace()
        self._refuse_other_count(len(trace.names), "telemetry")
        recorded_db = trace.stretch(self.split)
        rules = self._rules(
            names=trace.names,
            modes=trace.modes or default_modes(),
            planned_db=tuple(trace.planned_snr_db),
            network=None,
            lightpaths=(),
            noise=None,
            transceiver_snr_db=self.transceiver_snr_db,
            step_hours=trace.step_hours,
        )
        rules = replace(rules, cycles=min(rules.cycles, len(recorded_db) - 1), max_price=0.0)
        return Plant(rules, Disturbances(), self.transceiver_snr_db, None, recorded_db, trace.note)

    def _rules(self, modes: Any, **facts: Any) -> NetworkRules:
        shared = ("cycles", "switch_seconds", "outage_cost", "max_price", "action_type")
        modes = modes if self.modes is None else checked_modes(self.modes)
        return NetworkRules(modes=modes, **facts, **{name: getattr(self, name) for name in shared})

    def _refuse_other_count(self, count: int, source: str) -> None:
        if self.lightpaths not in (None, count):
            raise ValueError(f"lightpaths is {self.lightpaths!r}, but {source} gives {count}: leave it out")


def _misjudged(network: Network, error_db: float, rng: np.random.Generator) -> Network:
    """Each link's amplifier noise and its interference are both too high or too low by `error_db`."""
    links = []
    for link in network.links:
        noise_db, kerr_db = (error_db * rng.choice((-1, 1), 2)).tolist()
        spans = tuple(
            replace(
                span,
                noise_figure_db=max(span.noise_figure_db + noise_db, 0),
                gamma_per_w_km=span.gamma_per_w_km * 10 ** (kerr_db / 20),
            )
            for span in link.spans
        )
        links.append(replace(link, spans=spans))
    return Network(tuple(links), network.grid, network.add_drop_osnr_db)
