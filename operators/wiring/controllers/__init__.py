"""A file for each controller, and for each thing that they claim."""
