"""The images that the samples ask for, made of Debian's programs."""

import os
import shutil
import subprocess
from pathlib import Path

from support.system import images

from wireloom.local.node import images as layers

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
for port in eth1 eth2; do  # OSPF would spend 40 s on electing a designated router.
    vtysh -c configure -c "interface $port" -c "ip ospf network point-to-point" -c "ip ospf hello-interval 1"
done
vtysh -b
exec sleep 9999
"""
_LAUNCH = """#!/bin/sh
echo "$@" $(ls /sys/class/net) $CLAB_INTFS >/started
echo "0 running" >/health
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


def helper():
    return images.image(["docker.io/library/busybox:1.37"])


def without_a_shell():
    files = {"bin/sleep": Path(shutil.which("busybox")).read_bytes()}
    return layers.archive(
        ["docker.io/library/bare:1"], [layers.tar(files, links={})], Cmd=["/bin/sleep", "9999"]
    )


def launcher():
    """As vrnetlab's launcher does, it looks for its interfaces once, and reports its health in a file."""
    return images.image(["docker.io/library/launcher:1"], {"/launch.py": _LAUNCH}, Entrypoint=["/launch.py"])


def ceos():
    files = {"/sbin/init": '#!/bin/sh\necho "$@" >/started\nexec sleep 9999', "/bin/wfw": "#!/bin/sh"}
    return images.image(["docker.io/library/ceos:1"], files)


def host():
    """Its SSH server, which a node may start, lets `operator` in with the password `inside`."""
    hashed = subprocess.check_output(["openssl", "passwd", "-6", "inside"], text=True).strip()
    accounts = f"root:x:0:0::/:/bin/sh\noperator:{hashed}:0:0::/:/bin/sh\n"
    files = images.programs("dropbear") | {"/etc/passwd": accounts, "/etc/dropbear/.keep": ""}
    return images.image([f"docker.io/{HOST_IMAGE}"], files, Cmd=["sh"])
