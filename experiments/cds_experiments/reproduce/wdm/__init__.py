"""Five channels over ten spans: the split step beside the Gaussian-noise model, and what receivers gain."""
