"""What runs in the discovery Jobs."""
