"""Network-boots each machine until it has joined its cluster, and keeps the boot services off otherwise.

An IENode describes a machine, and a PXE of the same name asks for it to be installed. The machine gets a DHCP
reservation and an iPXE script until its Node appears. A *site* is one cluster's boot services: a DHCP server
and a file server.
"""
