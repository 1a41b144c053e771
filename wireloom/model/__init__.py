"""Keys, kinds, selectors, ownership and the rules about them. Nothing here does I/O.

An object is a plain dict, as an API server sends it. A `Kind` names a type of object and how far it is
watched, and a `Key` names one object in the fleet. Every other layer builds on these.
"""
