"""Reaching Redis: its URL, sockets that follow a failover, the checks at start, and running scripts.

The rest of the store uses `Connection`, which turns redis-py's errors into ones that say what to do.
"""
