"""Agents for the rate-and-focus problem."""
