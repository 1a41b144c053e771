"""The scripts of a node's init containers. They run in the node's own image, so they keep to POSIX."""
