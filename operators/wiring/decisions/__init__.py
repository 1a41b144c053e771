"""What a Link needs, as pure functions. Nothing here reads or writes a cluster or a device.

`terms` gives its MTU and UDP port, `ends` its Ports, and `status` its status. `devices` gives what one host
should have for its Ports, and `path_mtu` what the host's probes show.
"""
