"""The node agent. It needs Linux and the extra `wiring`, so only its command imports it."""
