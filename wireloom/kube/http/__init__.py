"""HTTP to one API server."""
