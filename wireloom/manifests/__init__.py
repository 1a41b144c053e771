"""The CRDs and the RBAC that follow from an operator's declarations.

`crds` turns each `Resource` into a CustomResourceDefinition, by way of `schemas`. `permissions` lists the
requests that a controller can make, and `rbac` groups those into the narrowest roles. `pruning` compares
two schemas. Nothing here connects.
"""
