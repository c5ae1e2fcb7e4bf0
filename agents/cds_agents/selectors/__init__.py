"""What the algorithm-selection agents share."""
