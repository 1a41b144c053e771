"""What we wrote ourselves, beside the library that could replace it. Ours stays while it meets its target."""
