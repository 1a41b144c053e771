"""One file for each controller, and for what several of them share."""
