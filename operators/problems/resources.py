"""The kinds that the operator reads besides its own, which are in `apis.netcon`."""

from wireloom import Kind

# A lab's files may have passwords, so Redis gets only the metadata of what holds them.
CONFIG_MAP = Kind("v1", "ConfigMap", metadata_only=True)
LAB = Kind("labs.wireloom.io/v1alpha1", "Lab", metadata_only=True)  # how the labs operator runs a lab
