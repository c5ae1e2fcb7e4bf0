"""The perceptor that learns a model of the channel and decides on a trellis."""
