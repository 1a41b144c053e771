"""From the APP on a command line to an `App`.

`operators` imports a file, a module or an entry point, and `options` makes flags and variables of its
settings, as of the runtime's. A process that forks workers must not import an operator, so it gets one of
the `outlines` instead. `programs` carries the compiled code to the processes that start later, and
`source_files` notices when the code is saved.
"""
