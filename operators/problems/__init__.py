"""Keeps a pool of ready network labs for each contest problem, and hands them out.

A Problem asks for a number of *spares*: labs (ProblemEnvironments) that nobody has been given. Each is placed
on a Worker, whose agent deploys it. The gateway hands a ready spare out, and the pool then makes another.
"""
