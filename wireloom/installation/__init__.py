"""What makes separate processes one installation, from its start to its removal.

An installation is the processes that share a name and a Redis. At `startup`, the `InstallationGuard` checks
that a process has the same home cluster and scope as the others. `leader_election` then gets a Lease for each
controller, so that no second installation runs it. Pauses are on a Lease too, to outlast Redis.
"""
