"""Finds each rack's routers, and makes Calico peer with them. It stands in for cni-nanny.

A rack is a value of a Node label, and a cluster's LabelDiscovery lists its racks. A Job on one Node of each
rack stores the first-hop routers in a BgpPeerDiscovery, called the rack's *result*. Each gets a BGPPeer.
"""
