"""Helpers that several operators use: for names, manifests, conditions, command options and drawings.

The kit knows no operator, and is no part of Wireloom's public API.
"""
