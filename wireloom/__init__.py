"""Kubernetes operators in Python, over a fleet of clusters."""
