"""The operators that ship with Wireloom, one folder each, on the public API only."""
