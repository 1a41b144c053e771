"""Wireloom beside kopf, on real API servers. docs/performance.md has the method and the figures."""
