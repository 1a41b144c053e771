"""Benchmarks of what people watch an installation with."""
