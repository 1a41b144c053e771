"""One file for each controller, and one for the licences that a node needs."""
