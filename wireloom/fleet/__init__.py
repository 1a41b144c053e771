"""The clusters of an installation: which they are, how to reach them, and what is cached of them all.

A kubeconfig Secret in the home cluster, in one of the `secret_formats`, makes a cluster a member, and so does
one of the `cluster_profiles`. Redis only names that object, so each process reads the credentials for itself,
in `connections`. The `shared_caches` are kept for every member, whatever the operators declare.
"""
