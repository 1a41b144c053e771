"""The problems operator's controllers. Each reads, asks `decisions`, and writes.

`pool` keeps a Problem's labs at their number, `environment` places each lab on a Worker, and `worker` turns
heartbeats into conditions.
"""
