"""A module for each controller, and `locating`, `ports` and `vnis`, which the controllers use."""
