"""Adding, finding and removing an installation's clusters, for the commands that need no Redis.

These work on the kubeconfig Secrets and on the member itself, with an administrator's credentials. The
watchers learn of the change from the Secrets.
"""
