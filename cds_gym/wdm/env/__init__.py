"""FiberWDM-v0. docs/network.md is the manual.

`options` turns keyword arguments into the public `rules` and the hidden truth. `cycle` holds the compiled
rules of a step, which `loop` runs for the single, vector and parallel forms, and for the `planner`'s plan.
"""
