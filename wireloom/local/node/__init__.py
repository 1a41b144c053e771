"""A real Kubernetes node on this machine, which changes nothing outside itself.

`Node` writes the `config` and `images`, makes `cgroups` that limit memory and processes, and starts `main` in
new namespaces. That is the node's init: it finishes the isolation, and keeps containerd and the kubelet up.
"""
