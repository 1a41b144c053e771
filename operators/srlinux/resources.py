"""The built-in kinds that a node is made of. Srlinux itself is in `apis.srlinux`."""

from wireloom import Kind

LICENCES = "srlinux-licenses"

POD = Kind("v1", "Pod", labels="app,topo")
CONFIG_MAP = Kind("v1", "ConfigMap", metadata_only=True)  # a startup config may have passwords
LICENCE_SECRET = Kind("v1", "Secret", fields=f"metadata.name={LICENCES}")
