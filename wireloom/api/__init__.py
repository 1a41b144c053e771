"""The operator API, and the run of one key."""
