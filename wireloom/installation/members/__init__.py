"""Adding a cluster to an installation and removing it, for `wireloom cluster`.

These work on the kubeconfig Secrets and on the member itself, with an administrator's credentials. The
watchers learn of the change from the Secrets.
"""
