"""Every use of Redis. Steps that must be atomic are the scripts in `lua/`."""
