"""SCANN as a controller."""
