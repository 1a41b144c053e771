"""What a rack should have, as pure functions.

`jobs` describes the Job that discovers its routers, `addresses` picks those that can be peers, and `peers`
turns them into BGPPeers.
"""
