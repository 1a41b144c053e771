"""What `wireloom lab` does on the user's machine: reading files, waiting for Labs and reaching nodes."""
