"""Measured signals as a channel.

Files give columns, a `Recording` says which column is what, and together they make a `Capture` whose sent and
received symbols are in step. `cds-gym decode` stops there. NGNLE-v0 cuts captures into frames for its splits.
"""
