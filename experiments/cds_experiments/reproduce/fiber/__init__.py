"""The fibre case study of the cognitive dynamic system paper."""
