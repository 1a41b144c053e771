"""One object that is delivered to a large fleet."""
