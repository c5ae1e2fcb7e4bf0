"""Learned receivers that work on plain arrays. Each class is imported when it is first named."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cds_gym.perception.base import Perceptor
    from cds_gym.perception.grid.perceptor import GridPerceptor
    from cds_gym.perception.library import ModelLibrary
    from cds_gym.perception.sequence.perceptor import SequencePerceptor
    from cds_gym.perception.voronoi.perceptor import VoronoiPerceptor

__all__ = ["GridPerceptor", "ModelLibrary", "Perceptor", "SequencePerceptor", "VoronoiPerceptor"]

_MODULES = {
    "GridPerceptor": "grid.perceptor",
    "ModelLibrary": "library",
    "Perceptor": "base",
    "SequencePerceptor": "sequence.perceptor",
    "VoronoiPerceptor": "voronoi.perceptor",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
