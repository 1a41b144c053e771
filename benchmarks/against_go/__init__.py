"""Wireloom beside a production controller that is written in Go."""
