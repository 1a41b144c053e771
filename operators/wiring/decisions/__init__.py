"""What a Link needs, as pure functions. Nothing here reads or writes a cluster or a device.

`ends` gives its Ports and its status, and `devices` gives what one host should have for its Ports.
"""
