"""Exec and port forwarding, for blocking callers.

Each stream is a websocket that carries numbered `Channels`. A coroutine on a thread of its own gathers a
command's output, or relays between the channels and a socket pair whose other end the caller has.
"""
