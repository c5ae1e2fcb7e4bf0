"""Monitoring systems' exports, as a `Trace` for FiberWDM-v0. docs/assess-a-network.md is the manual.

`cells` reads the text, `layout` finds each reading with its lightpath, `times` gives it a place on an even
clock, and `quality` makes it an SNR. `read_telemetry` does all four.
"""

from cds_gym.wdm.telemetry.reader import read_telemetry
from cds_gym.wdm.telemetry.settings import Settings

__all__ = ["Settings", "read_telemetry"]
