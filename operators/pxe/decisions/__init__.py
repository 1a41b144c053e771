"""Pure functions, from objects to what should be."""
