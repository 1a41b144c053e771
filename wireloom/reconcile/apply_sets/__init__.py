"""`ctx.apply_all`, and the removal of an owner's children from one cluster.

`manifests` checks what the operator has given, `applying` applies it and has the rest pruned, and `removal`
deletes or releases. `model/apply_sets/` has the marks and the inventory that all of that goes by.
"""
