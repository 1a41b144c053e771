"""Proving who we are to one API server.

An `Access` says where credentials come from. An `Authenticator` fetches them from there, such as a token file
or an exec plugin, and renews them before they expire or after a 401.
"""
