"""CognitiveRadio-v0: a radio link with interferers, its knobs and its meters.

Nothing is imported here, so that an agent which reads `rules` loads no simulator.
"""
