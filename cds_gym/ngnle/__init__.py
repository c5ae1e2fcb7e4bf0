"""Generic non-Gaussian, nonlinear channels with finite memory."""

from cds_gym.ngnle.channel import Channel
from cds_gym.ngnle.direct_detection import DirectDetection
from cds_gym.ngnle.presets import PRESETS

__all__ = ["PRESETS", "Channel", "DirectDetection"]
