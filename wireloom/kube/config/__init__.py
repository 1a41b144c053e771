"""Turning a kubeconfig into an `Access`. `kubeconfig` has the entry points.

The user's own file may do all that kubectl allows. One from a Secret is untrusted: `Trust` limits what it may
run or read, and no error quotes it. Both pass through `documents`, `fields` and `convert`, in that order.
"""
