"""Admission as an author sees it: the `handlers` that are declared, and the `request` that each is given."""
