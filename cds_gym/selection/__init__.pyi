from .aslib.scenario import Scenario as Scenario
from .aslib.scenario import read_aslib as read_aslib
from .modulation.recordings import read_recordings as read_recordings
from .modulation.signals import MODULATIONS as MODULATIONS
from .modulation.signals import generate as generate
from .modulation.table import Table as Table
