"""The genetic engines of CognitiveRadio-v0."""
