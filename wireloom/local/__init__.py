"""Real servers on this machine, for tests, the demo and `wireloom run`."""
