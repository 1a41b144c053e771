"""From the APP on a command line to an `App`.

`operators` imports a file, a module or an entry point, and `options` fills in its settings from flags and
variables. A process that forks workers must not import an operator, so it gets one of the `outlines` instead.
"""
