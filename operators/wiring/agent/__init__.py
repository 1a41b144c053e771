"""The node agent, which builds a host's devices from its Ports.

Each interface is a veth whose frames tc redirects to a VXLAN tunnel, or to another veth on the same host.
Probes, which have a VXLAN device of their own, show whether frames pass to each host that a tunnel leads to.
The agent needs Linux and the extra `wiring`, so only its command imports it.
"""
