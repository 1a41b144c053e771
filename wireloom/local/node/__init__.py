"""A local node."""
