"""The labs operator's controllers.

`lab` places a Lab's nodes, and keeps a `NodeSet` in each cluster and a `LinkSet` at home. `startup` runs each
node's exec lines. `worker` and `environment` let a cluster serve a problem pool as one of its workers.
"""
