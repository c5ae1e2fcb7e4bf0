"""Agents that do not adapt, for any environment."""
