"""The commands of `wireloom`, one module for each group.

A command is a function whose parameters are groups of settings, which become its flags. It calls the layers
below, and prints.
"""
