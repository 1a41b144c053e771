"""The caches, each of which has the objects of one kind in one cluster, as an informer's store would.

The watcher that has a cluster's lock writes its caches, and workers write their own changes through ahead of
the watch. The newer resource version wins, and the step that stores an object also wakes what it concerns.
"""
