"""Shapes of load that must stall nothing, each on a fresh installation with default settings.

A load is a function in `calls`, `capacity` or `cost`, and is followed by its operator's controllers. The
function gets a `harness.Rig`, which measures what all loads are judged by. The roles import those three
modules too, so they import the harness only for type checking: it would add to the watcher's memory.
"""
