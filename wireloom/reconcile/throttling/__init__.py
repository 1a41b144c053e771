"""Rate limits that all workers share: on `requests` to a cluster, and on an operator's outside `services`.

A short wait keeps its thread, and a long one parks the key.
"""
