"""The keyword arguments that both control environments share."""

from dataclasses import dataclass
from typing import Any

from cds_gym._support.checks import from_fields
from cds_gym.control.receivers import Receiver
from cds_gym.control.rules import ControlRules
from cds_gym.control.setup import Setup


@dataclass(frozen=True)
class Options:
    """Settings of any control environment. Each environment adds those of its channel."""

    scenario: Any = "drifting"  # a name, a `Scenario`, or a dict of changes to the default
    fidelity: str | None = None  # by default "table"
    perceptor: Any = "sequence"  # a name in `perception.BUILT_IN`, or a `Perceptor` of the user's
    feedback: str = ControlRules.feedback
    outage_cost: float = ControlRules.outage_cost
    max_price: float = ControlRules.max_price
    power_control: bool = ControlRules.power_control
    action_type: str = ControlRules.action_type  # "discrete" or "box"
    cycles: int = ControlRules.cycles
    frames: int | None = None  # in a block; by default 512, or 100,000 for the grid perceptor

    @classmethod
    def read(cls, settings: dict[str, Any]) -> tuple[Setup, str]:
        """The problem and the fidelity that an environment's keyword arguments ask for."""
        options = from_fields(cls, "the environment's settings", settings)
        return options.setup(), options.default_fidelity() if options.fidelity is None else options.fidelity

    def default_fidelity(self) -> str:
        """The fidelity when none is asked for."""
        return "table"

    def rules(self, receiver: Receiver, **link_rules: Any) -> ControlRules:
        """The public rules, given those that the channel decides (rates, thresholds, overheads)."""
        return ControlRules(
            max_focus=receiver.max_focus,
            frames=receiver.frames if self.frames is None else self.frames,
            feedback=self.feedback,
            outage_cost=self.outage_cost,
            max_price=self.max_price,
            power_control=self.power_control,
            action_type=self.action_type,
            cycles=self.cycles,
            **link_rules,
        )

    def setup(self) -> Setup:
        """The problem that these settings describe."""
        raise NotImplementedError
