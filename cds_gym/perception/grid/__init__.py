"""The paper's perceptor, which counts samples in a grid of cells."""
