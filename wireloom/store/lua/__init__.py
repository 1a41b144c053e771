"""Lua scripts, one atomic step each, and the libraries that they include."""
