"""The webhook's keys: the `keyring` of `authorities` at home, and the `certificates` that a replica presents.

A rotation drops no request, since nothing is used before the other side knows it. A new authority is added
beside the old one. Once every replica has it, clusters get its tokens, and trust both. Once every cluster
has that, the old one goes, and only then do replicas present certificates of the new one.
"""
