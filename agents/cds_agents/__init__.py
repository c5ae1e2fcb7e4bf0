"""Agents for cds-gym, one to a file. Each is imported only when it is asked for."""

from pkgutil import resolve_name
from typing import Any

AGENTS = {
    "cds": "cds_agents.cds:CDSAgent",
    "cds-plus": "cds_agents.cds_plus:CDSPlusAgent",
    "ppo": "cds_agents.ppo:PPOAgent",
    "dqn": "cds_agents.dqn:DQNAgent",
    "recurrent-ppo": "cds_agents.recurrent_ppo:RecurrentPPOAgent",
    "aimd": "cds_agents.aimd:AIMDAgent",
    "margin": "cds_agents.margin:MarginAgent",
    "fixed": "cds_agents.fixed:FixedAgent",
    "random": "cds_agents.random_agent:RandomAgent",
    "cbr-ga": "cds_agents.cbr_ga:CaseBasedAgent",
    "ga": "cds_agents.ga:GeneticAgent",
    "cognitive-learning": "cds_agents.cognitive_learning:CognitiveLearningAgent",
    "meta-learning": "cds_agents.meta_learning:MetaLearningAgent",
    "meta-learning-online": "cds_agents.meta_learning:OnlineMetaLearningAgent",
    "linucb": "cds_agents.linucb:LinUCBAgent",
    "single-best": "cds_agents.single_best:SingleBestAgent",
    "scann": "cds_agents.scann:ScannAgent",
}


def __getattr__(name: str) -> Any:
    """Serve `from cds_agents import CDSAgent` without importing torch for those who do not need it."""
    for target in (*AGENTS.values(), "cds_agents.agent:Agent"):
        if target.endswith(f":{name}"):
            return resolve_name(target)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
