"""Recordings as channels: a file is read into rows, cut into frames and dealt to the splits."""
