"""The case-based genetic radio engine, tuned by Taguchi's method."""
