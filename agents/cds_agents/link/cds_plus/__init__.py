"""`cds-plus`: a cognitive dynamic system that learns a model of its link and plans with it."""

from cds_agents.link.cds_plus.agent import CDSPlusAgent

__all__ = ["CDSPlusAgent"]
