"""One file for each controller."""
