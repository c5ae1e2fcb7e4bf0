"""The hidden link in the scenario's own terms: reading it from states, and choosing an episode's first."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cds_gym._support.checks import number
from cds_gym.control.setup import Setup

_ROUNDING = 1e-12


def names(setup: Setup) -> tuple[str, ...]:
    """The link's values, which are also the options of a reset."""
    return ("memory", "noise_db", "length") if setup.lengths else ("memory", "noise_db")


def read(setup: Setup, states: np.ndarray) -> dict[str, np.ndarray]:
    """Each value of the link, for each of `states`."""
    memory, gain = np.log10(setup.scenario.memory), 10 ** (np.array(setup.scenario.noise_db) / 10)
    link = {
        "memory": 10 ** np.interp(states["memory_share"], (0, 1), memory),
        "noise_db": 10 * np.log10(np.interp(states["noise_share"], (0, 1), gain)),
    }
    return link | ({"length": np.take(setup.lengths, states["route"])} if setup.lengths else {})


def as_chosen(setup: Setup, link: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a state whose episode starts on `link`. Values that it leaves out are drawn."""
    fields: dict[str, Any] = dict.fromkeys(("chosen_route", "chosen_noise_share", "chosen_memory_share"), -1)
    for name, value in link.items():
        ends = np.array(getattr(setup.scenario, name))
        low, high = (
            (min(ends[0], setup.lengths[0]), max(ends[1], setup.lengths[-1])) if name == "length" else ends
        )
        value = number(
            f"the option {name}, within the scenario's range,", value, low - _ROUNDING, high + _ROUNDING
        )
        if name == "memory":
            fields["chosen_memory_share"] = np.interp(np.log10(value), np.log10(ends), (0, 1))
        elif name == "noise_db":
            fields["chosen_noise_share"] = np.interp(10 ** (value / 10), 10 ** (ends / 10), (0, 1))
        else:
            fields["chosen_route"] = abs(np.array(setup.lengths) - value).argmin()
    return fields
