"""What `wireloom wiring` prints."""
