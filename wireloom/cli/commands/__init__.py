"""The commands of `wireloom`, one module for each group.

A command is a function whose parameters are groups of settings, which become its flags. It calls the layers
below, and prints. It imports inside the function what only it needs, so that the others start faster.
"""
