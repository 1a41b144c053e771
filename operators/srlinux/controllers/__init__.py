"""The SR Linux operator's controllers.

`node` gives each Srlinux a Pod, with the `licences` that it needs. `config` loads the startup config once for
each start of that Pod's container, after the `defaults` if the node has any.
"""
