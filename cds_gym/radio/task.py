"""How agents are compared on CognitiveRadio-v0."""

from cds_gym.task import BASELINES, Quantity, Task

_THROUGHPUT = Quantity("throughput", unit="bit/symbol", better="higher")
_POWER = Quantity("power_dbm", "power", "dBm", "lower", ".1f")
TASK = Task(
    agents=("cbr-ga", "ga", *BASELINES),
    columns=(_THROUGHPUT, _POWER, Quantity("packet_errors", better="lower", format=".1%")),
    traces=(_POWER, _THROUGHPUT),
    step="cycle",
)
