"""From a topology to the Kubernetes objects that run it. Nothing here reads or writes a cluster."""
