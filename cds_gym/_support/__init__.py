"""What the environments share: checks, storage, threads, progress, drawing and numba's settings."""
