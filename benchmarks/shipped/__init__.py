"""Benchmarks of the operators that come with Wireloom."""
