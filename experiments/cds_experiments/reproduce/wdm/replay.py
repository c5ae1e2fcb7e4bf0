"""A cycle of FiberWDM-v0 on the split-step solver, with channels added and dropped at the nodes."""

import graphlib
from dataclasses import replace
from itertools import pairwise
from typing import Any

import gymnasium as gym
import numpy as np
from scipy import fft

from cds_agents.wdm.twin import TwinAgent
from cds_gym.fiber import Span, propagate
from cds_gym.wdm import CoherentReceiver, WDMChannel, backpropagation_gains, modulate

FIVE_LIGHTPATHS = [
    (f"node {source}", f"node {target}") for source, target in ((0, 3), (0, 2), (1, 3), (0, 6), (2, 5))
]


def replay_gaps(
    episodes: int, symbols: int, steps_per_span: int = 400, cycles: int = 40, **settings: Any
) -> dict[str, np.ndarray]:
    """Where `cds-twin` stands after `cycles`: its commands, and both SNRs, as [episodes, lightpaths]."""
    settings.setdefault("demands", FIVE_LIGHTPATHS)
    env: Any = gym.make("FiberWDM-v0", **settings).unwrapped
    agent, rows = TwinAgent(env), []
    for seed in range(episodes):
        observation, state = env.reset(seed=seed)[0], None
        for _ in range(cycles):
            action, state = agent.predict(observation, state)
            observation = env.step(action)[0]
        now, hidden = env.rules.read(observation), env.hidden_state()
        solved_db = solver_snr_db(env.rules, now, hidden, symbols, steps_per_span, seed)
        rows.append((now.focus, now.power_db, hidden["snr_db"], solved_db))
    return dict(
        zip(("focus", "power_db", "env_snr_db", "solver_snr_db"), np.swapaxes(rows, 0, 1), strict=True)
    )


def solver_snr_db(
    rules: Any, now: Any, hidden: dict[str, np.ndarray], symbols: int, steps_per_span: int, seed: int
) -> np.ndarray:
    """Each lightpath's SNR with 16-QAM, on a network of plain spans whose links can be put in one order.

    Nodes are ideal filters. The fast fluctuation has no cause in the fibre, so it is added to the result.
    """
    network, grid, rng = rules.network, rules.network.grid, np.random.default_rng(seed)
    powers_dbm = grid.power_dbm + now.power_db + hidden["ripple_db"]
    frequencies = grid.frequency_thz([lightpath.slot for lightpath in rules.lightpaths])
    slots = np.unique(frequencies)
    routes = [network.links_of(lightpath.route) for lightpath in rules.lightpaths]

    # Each lightpath gets a whole comb of its own, so that all share one clock. Only its own slot is kept.
    signals = [
        modulate([WDMChannel(thz, grid.symbol_rate_gbd, dbm) for thz in slots], rng, symbols)
        for dbm in powers_dbm
    ]
    clock, carrier_thz = signals[0].sample_rate_hz, signals[0].carrier_thz
    bins_thz = carrier_thz - fft.fftfreq(signals[0].field.shape[1], 1e12 / clock)
    filters = (np.abs(bins_thz - frequencies[:, None]) < grid.spacing_ghz / 2e3)[:, None]
    spectra = fft.fft([signal.field for signal in signals]) * filters

    order = graphlib.TopologicalSorter({link: () for route in routes for link in route})
    for earlier, later in (pair for route in routes for pair in pairwise(route)):
        order.add(later, earlier)
    for link in order.static_order():
        on = [index for index, route in enumerate(routes) if link in route]
        spans = [
            _noisier(span, hidden["link_loss_db"][link]).at(carrier_thz) for span in network.links[link].spans
        ]
        field = propagate(
            fft.ifft(spectra[on].sum(axis=0)), clock, spans, steps_per_span, rng, polarizations=2
        )
        spectra[on] = fft.fft(field) * filters[on]

    depths, found = list(backpropagation_gains()), []
    for index, route in enumerate(routes):
        receiver = CoherentReceiver(
            depths[now.focus[index]], transceiver_snr_db=float(hidden["transceiver_snr_db"][index])
        )
        signal = replace(signals[index], field=fft.ifft(spectra[index]))
        spans = [span for link in route for span in network.links[link].spans]
        found += receiver.receive(signal, spans, seed, only=[int(np.searchsorted(slots, frequencies[index]))])
    return np.array([reception.snr_db for reception in found]) + hidden["fluctuation_db"]


def _noisier(span: Span, loss_db: float) -> Span:
    """A loss just before the amplifier, which makes it up, acts as that much more noise figure."""
    return replace(span, noise_figure_db=span.noise_figure_db + float(loss_db))
