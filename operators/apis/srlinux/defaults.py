"""How an Srlinux is given a default config, which is loaded before its startup config.

The config is a ConfigMap. Each key is a part, in CLI lines, that the node accepts or rejects as a whole.
"""

from .kinds import DOMAIN

CONFIG_MAP = f"{DOMAIN}/defaults"  # An annotation on the Srlinux, which names the ConfigMap.
REJECTED = f"{DOMAIN}/defaults-rejected"  # An annotation on the Pod, which lists the parts that it lacks.

# In a part, these stand for a pair that the node makes for itself, so that no ConfigMap holds a private key.
TLS_KEY, TLS_CERTIFICATE = "__TLS_KEY__", "__TLS_CERTIFICATE__"
