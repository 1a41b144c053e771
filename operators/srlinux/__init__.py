"""Runs a Nokia SR Linux Pod for each Srlinux, and loads its startup config. It stands in for srl-controller.

One controller makes the Pod, with its licence and the namespace's shared ConfigMaps. Another loads the config
through the device's command line at each start of the container, and notes its progress on the Pod.
"""
