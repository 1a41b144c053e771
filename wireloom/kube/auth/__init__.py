"""Proving who we are to one API server.

An `Access` says where credentials come from. An `Authenticator` fetches them from there, such as a token file
or an exec plugin, and renews them before they expire or after a 401. Plugins run in the background,
in turns that `plugin_queue` gives out, so that no request's timeout ends one.
"""
