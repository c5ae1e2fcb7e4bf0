"""The split-step solver: one loop, its CPU and torch fields, and the fused dispersion filter."""
