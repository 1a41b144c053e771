"""The clusters of an installation: which they are, how to reach them, and what is cached of them all.

A kubeconfig Secret in the home cluster, in one of the `secret_formats`, makes a cluster a member. Redis only
names that Secret, so each process reads the credentials for itself, in `connections`. The `shared_caches` are
kept for every member, whatever the operators declare.
"""
