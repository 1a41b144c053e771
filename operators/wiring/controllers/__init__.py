"""The wiring operator's controllers, and the steps that they share.

`link` locates a Link's ends, allocates its VNI, and writes a Port for each end, whose devices the host's
agent builds. `orphan` and `departure` release what a Link or a cluster has left behind.
"""
