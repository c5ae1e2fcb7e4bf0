"""Algorithm selection: modulation classifiers, ASlib scenarios, and the environment over both."""

from pkgutil import resolve_name
from typing import Any

_MODULES = {
    "read_aslib": "aslib.scenario",
    "Scenario": "aslib.scenario",
    "Table": "modulation.table",
    "generate": "modulation.signals",
    "MODULATIONS": "modulation.signals",
    "read_recordings": "modulation.recordings",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    """Import on demand, so that making the environment loads neither pandas nor scipy."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"{__name__}.{_MODULES[name]}:{name}")
