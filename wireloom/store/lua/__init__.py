"""The store's atomic steps, one script each, in folders named after the Python that runs them.

A script is loaded after `lib/base.lua` and the libraries that its `-- uses:` line names.
"""
