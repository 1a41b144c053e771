"""The kinds of node. Each is a declaration in one of the YAML files here, or in a user's topology.

`schema.NodeKind` has the keys of a declaration.
"""
