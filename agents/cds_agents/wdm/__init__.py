"""Agents for FiberWDM-v0. They know its planning data, and never its hidden state."""
