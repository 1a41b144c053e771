"""What operators declare and call, and the run of one key."""
