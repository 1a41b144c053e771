"""What a machine needs in order to boot, as pure functions.

`inputs` checks all that users write, and `booting` and `file_server` make the servers' configuration of what
has passed.
"""
