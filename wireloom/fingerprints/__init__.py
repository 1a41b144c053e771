"""Telling one version of an operator's code from another.

A fingerprint is a hash that is the same in every process and on every machine. A controller's revision is
made of them, and so is the id of an index, so that changed code never uses what other code has computed.
`sources` finds the files that count, and `functions` hashes functions with all that they use.
"""
