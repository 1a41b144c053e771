"""The whole runtime in one process, where the caller decides when keys run: for tests and `wireloom plan`."""
