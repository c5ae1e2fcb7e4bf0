"""Learned receivers that work on plain arrays. Each class is imported when it is first named."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

BUILT_IN = {
    "sequence": "SequencePerceptor",
    "equalizing": "EqualizingPerceptor",
    "grid": "GridPerceptor",
    "voronoi": "VoronoiPerceptor",
    "linear": "LinearPerceptor",
    "decision-feedback": "DecisionFeedbackPerceptor",
    "volterra": "VolterraPerceptor",
}
