"""`cds-twin`: `model` lays out the planning data, `perception` filters reports, `planning` tries actions."""

from cds_agents.wdm.twin.agent import TwinAgent

__all__ = ["TwinAgent"]
