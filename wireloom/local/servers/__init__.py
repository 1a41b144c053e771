"""etcd, kube-apiserver and Redis on loopback.

Each is a `Server`, with a free port, a private folder and random credentials. `programs` finds their binaries
on PATH, or else fetches them once from conda-forge.
"""
