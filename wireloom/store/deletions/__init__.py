"""The brakes on deletions: what each has counted, what it holds, and whether it is latched.

A controller has one brake for `--max-deletes`, and a fan-out another for its withdrawals. A brake that holds
anything is *latched*, and then holds all that follows. `fleet/latches.py` keeps that fact on a Lease.
"""
