"""Keeping the registry of clusters in step with the kubeconfig Secrets.

The watcher that has the home cluster runs the `Registrar`. Each of its passes takes an `inventory` of the
Secrets, makes a pure `decision` on who is a member, and stores that. The API calls are `actions` that run in
the background, so that one silent cluster delays no other.
"""
