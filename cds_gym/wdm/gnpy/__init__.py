"""Networks from GNPy's topology and equipment files. GNPy is an extra, which only `design` imports.

In `design`, GNPy parses the files, chooses the amplifiers and sets the powers. That gives a `Route`, which is
plain numbers, and whose GSNR is that of our Gaussian-noise model.
"""

from cds_gym.wdm.gnpy.design import GnpyDesign, read_gnpy
from cds_gym.wdm.gnpy.route import Route

__all__ = ["GnpyDesign", "Route", "read_gnpy"]
