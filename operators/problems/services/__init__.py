"""HTTP servers that run beside the operator. They talk to one API server, and need no Redis."""
