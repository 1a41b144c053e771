"""What an admission handler adds to a write."""
