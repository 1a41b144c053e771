"""Reading a containerlab topology. Files and variables come only from the `Sources` that are given."""
