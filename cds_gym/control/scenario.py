"""How the hidden channel is drawn, drifts and jumps."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from cds_gym._support.checks import from_fields, number, one_of


@dataclass(frozen=True)
class Scenario:
    """Ranges about the nominal channel. An episode, and each jump, draws a point in them.

    The defaults are a channel that never changes. A dict in its place changes the environment's default.
    """

    memory: tuple[float, float] = (1.0, 1.0)  # times the nominal memory (fibre: residual dispersion)
    noise_db: tuple[float, float] = (0.0, 0.0)  # added to the nominal noise (fibre: noise figure)
    length: tuple[float, float] = (1.0, 1.0)  # times the nominal number of spans (fibre only)
    drift: float = 0.0  # standard deviation of a cycle's random step, as a share of each range
    jump_probability: float = 0.0  # for each cycle

    def __post_init__(self) -> None:
        for name, low, high in (("memory", 0.01, 100), ("noise_db", -20, 20), ("length", 0.1, 10)):
            pair = getattr(self, name)
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise ValueError(f"the scenario's {name} must be a pair (lowest, highest), not {pair!r}")
            lowest = number(f"the scenario's lowest {name}", pair[0], low, high)
            highest = number(f"the scenario's highest {name}", pair[1], lowest, high)
            object.__setattr__(self, name, (lowest, highest))
        number("the scenario's drift", self.drift, 0, 0.25)
        number("the scenario's jump_probability", self.jump_probability, 0, 1)


def choose_scenario(scenario: Any, named: Mapping[str, Scenario]) -> Scenario:
    """The scenario that a name, a `Scenario`, or a dict of changes to the default one stands for."""
    if isinstance(scenario, str):
        one_of("scenario", scenario, named)
        return named[scenario]
    if isinstance(scenario, Mapping):
        return from_fields(Scenario, "scenario", {**asdict(named["drifting"]), **scenario})
    scenario = from_fields(Scenario, "scenario", scenario)
    if scenario != Scenario() == replace(scenario, drift=0, jump_probability=0):
        raise ValueError(
            "this Scenario drifts or jumps, but has no range of memory or noise_db to move in: "
            "give one, or pass the fields as a dict to keep the default ranges"
        )
    return scenario
