"""Runs containerlab topologies across the fleet, and lets Problem pools keep them in stock.

A Lab in the home cluster carries a topology file, which `topology/` reads and `render/` turns into Pods,
Srlinuxes and Links. The controllers place each node in a cluster, and report in the Lab's status. Users
reach a lab by `wireloom lab` (`client/`), and contestants by SSH (`gateway/`).
"""
