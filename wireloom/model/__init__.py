"""Keys, kinds, selectors and the rules about them. Nothing here does I/O."""
