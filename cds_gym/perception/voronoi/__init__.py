"""The perceptor whose Voronoi cells grow where errors gather."""
