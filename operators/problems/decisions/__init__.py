"""What a pool should be, given some objects and the time. Nothing here does I/O.

`sizing` says which labs it gains or loses, `placement` which Worker gets one, and `health` what is down.
"""
