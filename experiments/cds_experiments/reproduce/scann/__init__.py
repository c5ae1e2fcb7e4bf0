"""Growing Voronoi cells as a perceptor and as an agent's states."""
