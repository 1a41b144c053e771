"""The images that the samples ask for, made of Debian's programs."""

import os
import shutil
import subprocess
from pathlib import Path

from support.system import images

FRR = next(
    (one for one in map(Path, ["/usr/lib/frr", "/usr/local/lib/frr"]) if one.exists()), Path("/usr/lib/frr")
)
HOST_IMAGE = "wbitt/network-multitool:3.22.2"

# In place of watchfrr and its scripts: the daemons that the node's own file asks for, and then its config.
_START_FRR = """#!/bin/sh
set -e
mkdir -p /var/run/frr /var/tmp && chown frr:frr /var/run/frr
. /etc/frr/daemons
for daemon in zebra ospfd ldpd bgpd; do
    if eval "[ \\$$daemon = yes ]"; then eval "/usr/lib/frr/$daemon \\$${daemon}_options"; fi
done
vtysh -b
exec sleep 9999
"""


def router():
    [folder] = FRR.parent.glob("*/frr")
    programs = {f"/usr/lib/frr/{name}": FRR / name for name in ("zebra", "ospfd", "ldpd")}
    programs["/usr/bin/vtysh"] = Path(shutil.which("vtysh"))
    libraries = images.libraries(*programs.values(), env=os.environ | {"LD_LIBRARY_PATH": str(folder)})
    accounts = {
        "/etc/passwd": "root:x:0:0::/:/bin/sh\nfrr:x:100:100::/:/bin/false\n",
        "/etc/group": "root:x:0:\nfrr:x:100:\nfrrvty:x:101:frr\n",
    }
    [permit] = Path("/usr/lib").glob("*/security/pam_permit.so")  # Debian's vtysh asks PAM
    accounts |= {
        "/permit.so": permit,
        "/etc/pam.d/frr": "auth required /permit.so\naccount required /permit.so\n",
    }
    files = programs | libraries | accounts | {"/start": _START_FRR, "/etc/frr/vtysh.conf": ""}
    settings = {"Cmd": ["/start"], "Env": [images.PATH, f"LD_LIBRARY_PATH={folder}"]}
    return images.image(["quay.io/frrouting/frr:10.5.1"], files, **settings)


def host():
    """Its SSH server, which a node may start, lets `operator` in with the password `inside`."""
    hashed = subprocess.check_output(["openssl", "passwd", "-6", "inside"], text=True).strip()
    accounts = f"root:x:0:0::/:/bin/sh\noperator:{hashed}:0:0::/:/bin/sh\n"
    files = images.programs("dropbear") | {"/etc/passwd": accounts, "/etc/dropbear/.keep": ""}
    return images.image([f"docker.io/{HOST_IMAGE}"], files, Cmd=["sh"])
