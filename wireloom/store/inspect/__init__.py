"""The queue as people look at it."""
