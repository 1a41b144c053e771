"""A module for each controller, and `checks`, `joining` and `scripts`, which the controllers use."""
