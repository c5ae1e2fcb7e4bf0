"""Many channels on one fibre, in two polarisations. docs/wdm.md is the manual.

`transmitter` turns `WDMChannel`s into one field, the split-step solver carries it, and `receiver` scores each
channel; `simulate` does all three. `gsnr_db` predicts the same SNRs in closed form. A `Network` carries
`Lightpath`s, and `env` is FiberWDM-v0, which commands them.
"""

from pkgutil import resolve_name
from typing import Any

from cds_gym.wdm.channels import WDMChannel, comb
from cds_gym.wdm.depths import DepthGain, backpropagation_gains
from cds_gym.wdm.gaussian_noise import gsnr_db
from cds_gym.wdm.gnpy import read_gnpy
from cds_gym.wdm.lightpaths import Lightpath
from cds_gym.wdm.modes import TransceiverMode
from cds_gym.wdm.network import Grid, Network, OpticalLink
from cds_gym.wdm.receiver import CoherentReceiver, Reception
from cds_gym.wdm.simulation import send, simulate
from cds_gym.wdm.trace import Trace
from cds_gym.wdm.transmitter import Signal, modulate

__all__ = [
    "CoherentReceiver",
    "DepthGain",
    "Grid",
    "Lightpath",
    "Network",
    "OpticalLink",
    "Reception",
    "Signal",
    "Trace",
    "TransceiverMode",
    "WDMChannel",
    "backpropagation_gains",
    "comb",
    "gsnr_db",
    "modulate",
    "parallel_env",
    "read_gnpy",
    "send",
    "simulate",
]


def parallel_env(**settings: Any) -> Any:
    """FiberWDM-v0 for PettingZoo, with an agent for each lightpath. `rewards` is "own" or "team"."""
    return resolve_name("cds_gym.wdm.env.parallel:FiberWDMParallelEnv")(**settings)
