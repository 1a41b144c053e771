"""The controllers `racks`, `rack` and `host_endpoint`, and the two steps that `rack` is made of."""
