"""Scenarios of the Algorithm Selection Library: their files, and their instances as tasks."""
