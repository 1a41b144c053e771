"""The node agent. Only `kernel` and `cri` need Linux and the extra `wiring`."""
