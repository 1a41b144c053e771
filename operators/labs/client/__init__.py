"""What `wireloom lab` does on the user's machine.

It packs a topology file and all that the file refers to into a Lab, waits for the operator to deploy that,
and reaches the running nodes.
"""
