"""Cluster registration, and the caches that every installation keeps."""
