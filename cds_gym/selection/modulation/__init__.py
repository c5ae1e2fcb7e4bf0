"""Modulation recognition: signals, classifiers, their measured table, and the tasks drawn from it."""
