"""Staged rollouts: a new revision gets the fleet's keys one stage at a time.

One watcher at a time runs the `manager`. It takes a `census` of the workers, judges each `trial`, and keeps
the `ledger` on a Lease in the home cluster, by the rules in `transitions`. From the ledger it derives the
routes in Redis, which schedulers obey. The `commands` change only the ledger.
"""
