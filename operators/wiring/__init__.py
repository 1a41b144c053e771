"""Makes a point-to-point Ethernet wire of each Link, between Pods anywhere in the fleet.

A Link in the home cluster takes a VNI by creating a VniClaim, and each of its two interfaces by creating a
Port in that end's cluster. The Link is then their *holder*. The agent on each host builds the veths and
VXLAN tunnels that its Ports ask for, and reports in their status.
"""
