"""Agents for cds-gym, one to a file. Each is imported only when it is asked for."""

from pkgutil import resolve_name
from typing import Any

AGENTS = {
    "cds": "cds_agents.link.cds:CDSAgent",
    "cds-plus": "cds_agents.link.cds_plus:CDSPlusAgent",
    "ppo": "cds_agents.rl.ppo:PPOAgent",
    "dqn": "cds_agents.rl.dqn:DQNAgent",
    "recurrent-ppo": "cds_agents.rl.recurrent_ppo:RecurrentPPOAgent",
    "aimd": "cds_agents.link.aimd:AIMDAgent",
    "margin": "cds_agents.link.margin:MarginAgent",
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


def __getattr__(name: str) -> Any:
    """Serve `from cds_agents import CDSAgent` without importing torch for those who do not need it."""
    for target in (*AGENTS.values(), "cds_agents.agent:Agent"):
        if target.endswith(f":{name}"):
            return resolve_name(target)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
