"""The split-step solver.

`propagation` holds the one loop, which turns spans into Kerr phases, dispersions and noise. It hands them to
fields that are held for the compiled filter (`fields`, `fused`), in torch, or on an NVIDIA GPU.
"""
