"""The files that a topology gives its nodes: binds, env files and startup configs."""
