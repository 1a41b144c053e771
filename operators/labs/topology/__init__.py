"""Reading a containerlab topology into nodes and links, with all that is wrong or ignored in it.

`reader` expands the variables, parses the YAML, checks it against `schema`, and flattens what each node
inherits. Files and variables come only from the `Sources` that are given, so nothing here does I/O.
"""
