"""Reproductions of the papers that the suite builds on."""
