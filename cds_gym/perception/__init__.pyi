from .base import Perceptor as Perceptor
from .equalizers.alignment import AlignmentError as AlignmentError
from .equalizers.alignment import find_delay as find_delay
from .equalizers.baselines import DecisionFeedbackPerceptor as DecisionFeedbackPerceptor
from .equalizers.baselines import LinearPerceptor as LinearPerceptor
from .equalizers.baselines import VolterraPerceptor as VolterraPerceptor
from .equalizers.equalizer import Equalizer as Equalizer
from .equalizers.perceptor import EqualizingPerceptor as EqualizingPerceptor
from .grid.perceptor import GridPerceptor as GridPerceptor
from .library import ModelLibrary as ModelLibrary
from .sequence.perceptor import SequencePerceptor as SequencePerceptor
from .voronoi.perceptor import VoronoiPerceptor as VoronoiPerceptor

BUILT_IN: dict[str, str]
