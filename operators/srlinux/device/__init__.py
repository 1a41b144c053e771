"""A node's command line: one `Session` interface, reached by exec or by SSH."""
