"""Agents for AlgorithmSelection-v0."""
