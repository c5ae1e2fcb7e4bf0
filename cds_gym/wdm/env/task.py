"""How agents are compared on FiberWDM-v0."""

from cds_gym.task import Quantity, Task, Tradeoff
from cds_gym.wdm.env.rules import NetworkRules


def network_task(rules: NetworkRules, note: str) -> Task:
    """In an operator's units. A recording has no focus or power to show."""
    carried = Quantity("carried_tbps", "carried", "Tb/s", "higher", ".2f")
    availability = Quantity("availability", better="higher", format=".3%")
    changes = Quantity("mode_changes_per_day", "mode changes a day", better="lower", format=".2f")
    margin = Quantity("margin_db", "margin", "dB", format=".2f")
    commands = Quantity("focus", format=".2f"), Quantity("power_dbm", "launch power", "dBm", format=".2f")
    return Task(
        agents=("cds-twin", "margin", "ppo-shared", "ppo", "static"),
        columns=(carried, availability, changes, margin, *(() if rules.rate_only else commands)),
        traces=(carried, margin),
        failure=Quantity("outage", "lightpath outage"),
        tradeoff=Tradeoff(carried, Quantity("downtime", better="lower", format=".3%"), 0.01, "outage_cost"),
        note=note,
        step="cycle",
        oracle_is_bound=False,
    )
