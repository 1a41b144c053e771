"""Pure functions: nothing here reads or writes a cluster."""
