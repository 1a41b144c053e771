"""The finalizer logic: when ours are added, when a clean-up runs, and when they are removed.

Only a deletion, or a deselection that the operator has asked to count as one, starts a clean-up. `lifecycle`
has the order of the steps. `remote_children` deletes the children that Kubernetes cannot collect, by
the record in `child_marks`. `clean_up_binding` keeps our rights in a namespace that is being deleted.
"""
