"""What should be, given some objects and the time. Nothing here does I/O."""
