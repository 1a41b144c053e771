"""The program that runs in each discovery Job: it probes for routers, and stores them."""
