"""One file for each controller. Each reads, asks `decisions`, and writes."""
