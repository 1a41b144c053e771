"""What containerd, the CNI plugins and the kubelet are told, so that they run in a node's namespaces."""

import os
from pathlib import Path

from ...model.objects import Object
from ..ports import LOOPBACK
from .images import BUSYBOX

FOLDER = Path("/var/lib/node")  # as the node sees it


def containerd(cni_plugins: Path) -> str:
    return f"""\
version = 2
# One would write to /opt, and the other load a kernel module.
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{BUSYBOX}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni = {{ bin_dir = "{cni_plugins}", conf_dir = "{FOLDER}" }}
"""


def pod_network(subnet: str) -> Object:
    addresses = {"type": "host-local", "subnet": subnet}
    bridge = {"type": "bridge", "bridge": "pods", "isDefaultGateway": True, "ipam": addresses}
    return {"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}


def kubelet(port: int, memory_limit: int) -> Object:
    machine_memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "address": LOOPBACK,
        "port": port,
        # Any user of the machine can reach that port, and whoever is let in is root.
        "authentication": {
            "anonymous": {"enabled": False},
            "webhook": {"enabled": False},
            "x509": {"clientCAFile": f"{FOLDER}/authority.crt"},
        },
        "authorization": {"mode": "AlwaysAllow"},
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        "volumePluginDir": f"{FOLDER}/volume-plugins",
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        # The kubelet takes the whole machine's memory for the node's, and would admit Pods that cannot fit.
        "systemReserved": {"memory": str(max(0, machine_memory - memory_limit))},
        "failSwapOn": False,
        "makeIPTablesUtilChains": False,
        "resolvConf": "",
        # Resizing in place needs a cgroup for each Pod, and kubelet 1.34 panics without one. It also tries
        # to resize a Pod with requests that is deleted in the middle of a sync.
        "featureGates": {"KubeletInUserNamespace": True, "InPlacePodVerticalScaling": False},
        # How full the host's disk is should not evict Pods or remove the only image.
        "evictionHard": {"memory.available": "0%"},
        "imageGCHighThresholdPercent": 100,
        "localStorageCapacityIsolation": False,
    }
