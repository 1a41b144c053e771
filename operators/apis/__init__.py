"""The APIs through which one operator uses another: kinds, validation rules and what both must agree on.

The labs operator writes Nephio Links for wiring and Srlinuxes for srlinux, and is a Worker for problems.
"""
