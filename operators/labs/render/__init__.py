"""From a topology to the Kubernetes objects that run it. Nothing here reads or writes a cluster.

Each node becomes a Pod or an Srlinux, with a ConfigMap for its files and a Secret for its private values.
"""
