"""Many channels on one fibre, in two polarisations. docs/wdm.md is the manual.

`transmitter` turns `Channel`s into one field, the split-step solver carries it, and `receiver` scores each
channel; `simulate` does all three. `gsnr_db` predicts the same SNRs in closed form.
"""

from cds_gym.wdm.channels import Channel, comb
from cds_gym.wdm.depths import DepthGain, backpropagation_gains
from cds_gym.wdm.gaussian_noise import gsnr_db
from cds_gym.wdm.receiver import Receiver, Reception
from cds_gym.wdm.simulation import send, simulate
from cds_gym.wdm.transmitter import Signal, modulate

__all__ = [
    "Channel",
    "DepthGain",
    "Receiver",
    "Reception",
    "Signal",
    "backpropagation_gains",
    "comb",
    "gsnr_db",
    "modulate",
    "send",
    "simulate",
]
