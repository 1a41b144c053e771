"""The clusters and processes of an installation.

Registration writes the list of clusters, under the home cluster's lock. A process is alive while it renews
its heartbeat. Removing a cluster ends its membership in one step, and purges its data in many short ones.
"""
