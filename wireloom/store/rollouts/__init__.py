"""What Redis has of staged rollouts. The Lease of `installation/rollouts/` has all that must outlast it.

`routes` say which revision gets each cluster's keys, and `trials` how those keys fare on a new one.
"""
