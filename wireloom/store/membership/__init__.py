"""The clusters and processes of an installation."""
