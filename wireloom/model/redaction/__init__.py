"""Hiding secret values in a text.

A run may have read many megabytes of Secrets, and a message is short. So the message is cut into pieces and
decoded (`text`), and the values are only scanned for those, a block at a time (`spellings`). `redactor` is
the way in. `shapes` guesses at values in the output of other programs.
"""
