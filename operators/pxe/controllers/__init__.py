"""The controllers, and `checks`, `joining` and `scripts`, which they use."""
