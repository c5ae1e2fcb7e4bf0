from .agent import Agent as Agent
from .baselines.fixed import FixedAgent as FixedAgent
from .baselines.random_agent import RandomAgent as RandomAgent
from .link.aimd import AIMDAgent as AIMDAgent
from .link.cds import CDSAgent as CDSAgent
from .link.cds_plus import CDSPlusAgent as CDSPlusAgent
from .link.margin import MarginAgent as MarginAgent
from .margin import AnyMarginAgent as AnyMarginAgent
from .radio.cbr_ga import CaseBasedAgent as CaseBasedAgent
from .radio.ga import GeneticAgent as GeneticAgent
from .rl.dqn import DQNAgent as DQNAgent
from .rl.ppo import PPOAgent as PPOAgent
from .rl.ppo_stacked import StackedPPOAgent as StackedPPOAgent
from .rl.recurrent_ppo import RecurrentPPOAgent as RecurrentPPOAgent
from .scann.agent import ScannAgent as ScannAgent
from .selection.cognitive_learning import CognitiveLearningAgent as CognitiveLearningAgent
from .selection.linucb import LinUCBAgent as LinUCBAgent
from .selection.meta_learning import MetaLearningAgent as MetaLearningAgent
from .selection.meta_learning import OnlineMetaLearningAgent as OnlineMetaLearningAgent
from .selection.single_best import SingleBestAgent as SingleBestAgent
from .wdm.margin import NetworkMarginAgent as NetworkMarginAgent
from .wdm.ppo_shared import SharedPPOAgent as SharedPPOAgent
from .wdm.static import StaticAgent as StaticAgent
from .wdm.twin import TwinAgent as TwinAgent

AGENTS: dict[str, str]
