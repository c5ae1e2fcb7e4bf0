"""Agents for cds-gym, in a folder for each problem. Each is imported only when it is asked for."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

AGENTS = {
    "cds": "cds_agents.link.cds:CDSAgent",
    "cds-plus": "cds_agents.link.cds_plus:CDSPlusAgent",
    "ppo": "cds_agents.rl.ppo:PPOAgent",
    "ppo-stacked": "cds_agents.rl.ppo_stacked:StackedPPOAgent",
    "dqn": "cds_agents.rl.dqn:DQNAgent",
    "recurrent-ppo": "cds_agents.rl.recurrent_ppo:RecurrentPPOAgent",
    "aimd": "cds_agents.link.aimd:AIMDAgent",
    "margin": "cds_agents.margin:AnyMarginAgent",
    "cds-twin": "cds_agents.wdm.twin:TwinAgent",
    "ppo-shared": "cds_agents.wdm.ppo_shared:SharedPPOAgent",
    "static": "cds_agents.wdm.static:StaticAgent",
    "fixed": "cds_agents.baselines.fixed:FixedAgent",
    "random": "cds_agents.baselines.random_agent:RandomAgent",
    "cbr-ga": "cds_agents.radio.cbr_ga:CaseBasedAgent",
    "ga": "cds_agents.radio.ga:GeneticAgent",
    "cognitive-learning": "cds_agents.selection.cognitive_learning:CognitiveLearningAgent",
    "meta-learning": "cds_agents.selection.meta_learning:MetaLearningAgent",
    "meta-learning-online": "cds_agents.selection.meta_learning:OnlineMetaLearningAgent",
    "linucb": "cds_agents.selection.linucb:LinUCBAgent",
    "single-best": "cds_agents.selection.single_best:SingleBestAgent",
    "scann": "cds_agents.scann.agent:ScannAgent",
}
