"""Where a lab's nodes go and what its status says, as pure functions.

`placement` chooses clusters by their `capacity`. The status follows from the lab's Pods, Srlinuxes and Links.
"""
