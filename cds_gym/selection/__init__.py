"""Algorithm selection: modulation classifiers, ASlib scenarios, and the environment over both."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
