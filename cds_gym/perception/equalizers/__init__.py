"""Receivers that align a capture and filter it before they decide: ours, and the standard baselines."""
