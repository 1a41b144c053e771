"""The HTTP API that hands labs out and takes them back. It needs one API server, and no Redis."""
