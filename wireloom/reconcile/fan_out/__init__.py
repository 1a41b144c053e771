"""`fan_out=`: one object at home, and a key for each cluster that it selects.

The object's own key is its `coordinator`. That keeps a `cluster_list` on the object, gives each cluster's key
a *placement* in Redis, and writes their reports into the `status`. The `delivery` keys carry out their
placements. Only a new placement tells them of an edit, so a write of the status wakes none of them.
"""
