"""How agents are compared on the rate-and-focus problem."""

from cds_gym.control.rules import ControlRules
from cds_gym.task import BASELINES, Quantity, Task, Tradeoff


def control_task(rules: ControlRules, fidelity: str) -> Task:
    """Acknowledgements leave `cds` nothing to perceive, so `aimd` takes its place."""
    net_rate = Quantity("net_rate", unit=rules.rate_unit, better="higher", format=".1f")
    outage, focus = Quantity("outage", better="lower", format=".1%"), Quantity("focus", format=".2f")
    return Task(
        agents=("aimd" if rules.feedback == "ack" else "cds", "cds-plus", *BASELINES),
        columns=(net_rate, outage, focus),
        traces=(Quantity("rate", unit=rules.rate_unit), focus),
        failure=Quantity("outage", "lost block"),
        change=Quantity("rerouted", "reroute"),
        tradeoff=Tradeoff(net_rate, outage, 0.01, "outage_cost"),
        step="cycle",
        cheap_batches=fidelity == "table",
    )
