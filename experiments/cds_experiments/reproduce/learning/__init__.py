"""Cognitive learning for algorithm and hyper-parameter selection."""
