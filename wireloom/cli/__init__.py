"""The `wireloom` command."""
