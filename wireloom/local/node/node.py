"""A real Kubernetes node, for tests that need running Pods."""

import dataclasses
import itertools
import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from ...kube.client import KubeClient
from ...kube.config.kubeconfig import load_home
from ...model.errors import AlreadyExists, WireloomError
from ...model.kinds import Kind
from ...model.objects import Object
from ..ports import LOOPBACK
from ..process import reaper
from ..servers.apiserver import ApiServer
from ..servers.server import Server
from . import cgroups, config, images
from .cgroups import Limits

_NODE = Kind("v1", "Node")
_MAIN = Path(__file__).with_name("main.py")
_CNI_FOLDERS = ("/usr/lib/cni", "/usr/local/lib/cni", "/usr/libexec/cni", "/opt/cni/bin")
_DEBIAN_PACKAGES = {
    "busybox": "busybox-static",
    "containerd": "containerd",
    "ctr": "containerd",
    "ip": "iproute2",
    "nsenter": "util-linux",
    "runc": "runc",
    "unshare": "util-linux",
}

_DEFAULT_LIMITS = Limits()
_numbers = itertools.cycle(range(1, 255))


class Node(Server):
    """A kubelet and containerd, in namespaces, folders and cgroups of their own, with no route out.

    Nothing schedules: give a Pod this `name` as its `nodeName`, and `image` as its image.
    `address` is the node's InternalIP, on its bridge `lan`. If the kubelet or containerd exits, it is
    started again, and the Pods run on. `limits` keep a runaway Pod from taking the machine down.
    """

    program = "kubelet"
    grace = 0.0  # When the node's init is killed, the kernel kills all its other processes.
    image = images.BUSYBOX

    def __init__(self, server: ApiServer, name: str, limits: Limits = _DEFAULT_LIMITS) -> None:
        if missing := self.missing():
            raise WireloomError(f"a local node needs {', '.join(missing)}")
        super().__init__(f"the node {name!r}", ())
        self.server = server
        self.name = name
        self.limits = limits
        self._number = next(_numbers)
        self.address = f"192.0.2.{self._number}"
        self._api = KubeClient(load_home(str(server.kubeconfig), None))
        self._cgroups: list[cgroups.Cgroup] = []

    @staticmethod
    def missing() -> list[str]:
        """What this machine lacks to run a node."""
        if platform_lacks := _platform_lacks():
            return [platform_lacks]
        lacking = [
            f"{program} (Debian's {package})"
            for program, package in _DEBIAN_PACKAGES.items()
            if not shutil.which(program)
        ]
        if not _cni_plugins():
            lacking.append("the CNI plugins (Debian's containernetworking-plugins)")
        if (busybox := shutil.which("busybox")) and b"libc.so.6\0" in Path(busybox).read_bytes()[: 1 << 15]:
            lacking.append("a static busybox (Debian's busybox-static)")
        return lacking

    @property
    def pid(self) -> int:
        """The id of the node's init, whose namespaces are the node's."""
        if not self.process.running:  # The id may be another process's by now.
            raise self._with_log(f"{self._title} has stopped with status {self.process.returncode}")
        return int((self.folder / "pid").read_text())

    @property
    def entering(self) -> list[str]:
        """The start of a command that runs one of the host's programs as on the node."""
        return ["nsenter", f"--target={self.pid}", "--all"]

    def run(self, *argv: str) -> str:
        """Run one of the host's programs as on the node, and return its output."""
        return _output(*self.entering, *argv)

    def load(self, image: bytes) -> None:
        """Import an archive that `images` has made."""
        command = [*self.entering, "ctr", "-n=k8s.io", "images", "import", "-"]
        if (done := subprocess.run(command, input=image, capture_output=True)).returncode:
            raise WireloomError(f"the image was not imported: {done.stderr.decode().strip()}")

    def connect(self, other: "Node") -> None:
        """Let two nodes reach each other's `address`, until one stops. They pass traffic on: make no loop."""
        near, far = f"to{other._number}", f"to{self._number}"
        _output(
            *("ip", "link", "add", near, "netns", str(self.pid), "type", "veth"),
            *("peer", "name", far, "netns", str(other.pid)),
        )
        self.run("ip", "link", "set", near, "master", "lan", "up")
        other.run("ip", "link", "set", far, "master", "lan", "up")

    def close(self) -> None:
        try:
            self.stop()
            # This waits for the node's last process, so that none writes to the folder as it is removed.
            for cgroup in self._cgroups:
                reaper.remove_cgroup(Path(cgroup.path))
            with self._api, suppress(WireloomError):  # its API server may have stopped first
                self._api.delete(_NODE, "", self.name, timeout=5)
        finally:
            super().close()

    def _command(self) -> list[str | Path]:
        self._cgroups = self._cgroups or cgroups.make(self.folder.name)
        cgroups.limit(self._cgroups, self.limits)
        self._register()
        files = config.FOLDER
        plan = {
            "name": self.name,
            "address": self.address,
            "api_port": self.server.port,
            "kubelet_port": self.port,
            "cgroups": [dataclasses.asdict(cgroup) for cgroup in self._cgroups],
            "containerd": ["containerd", f"--config={files}/containerd.toml"],
            "import": ["ctr", "-n=k8s.io", "--connect-timeout=60s", "images", "import", f"{files}/image.tar"],
            "kubelet": [str(word) for word in super()._command()],
        }
        namespaces = ("--pid", "--fork", "--kill-child", "--mount", "--propagation=private", "--uts", "--ipc")
        return ["unshare", *namespaces, sys.executable, "-I", "-S", _MAIN, json.dumps(plan)]

    def _prepare(self) -> list[str]:
        files = config.FOLDER
        outside = self.folder / files.relative_to("/")
        for folder in (outside, self.folder / "var/log"):
            folder.mkdir(parents=True, exist_ok=True)
        for name, text in {
            "authority.crt": self.server.authority.decode(),
            "containerd.toml": config.containerd(_cni_plugins() or Path()),
            "kubeconfig": self.server.kubeconfig_for("admin"),
            "kubelet.yaml": json.dumps(config.kubelet(self.port, self.limits.memory)),
            "pods.conflist": json.dumps(config.pod_network(f"10.244.{self._number}.0/24")),
        }.items():
            (outside / name).write_text(text)
        (outside / "image.tar").write_bytes(images.busybox_image(Path(shutil.which("busybox") or "")))
        return [
            f"--config={files}/kubelet.yaml",
            f"--kubeconfig={files}/kubeconfig",
            f"--node-ip={self.address}",
            "--cloud-provider=external",  # or it would replace the addresses that are registered
        ]

    def _register(self) -> None:
        """An API server dials a node's host name first, and so finds the port that is relayed inwards."""
        addresses = [
            {"type": "InternalIP", "address": self.address},
            {"type": "Hostname", "address": LOOPBACK},
        ]
        node: Object = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": self.name}}
        with suppress(AlreadyExists):
            self._api.create(node, manager="wireloom")
        status = {"addresses": addresses, "conditions": None}  # an earlier start may have left it Ready
        self._api.patch(_NODE, "", self.name, {"status": status}, manager="wireloom", subresource="status")

    def _is_ready(self) -> bool:
        conditions = self._api.get(_NODE, "", self.name)["status"].get("conditions", ())
        return any((one["type"], one["status"]) == ("Ready", "True") for one in conditions)

    def _environment(self) -> dict[str, str]:
        """Without the user's proxy settings, since the node has no route to a proxy."""
        return {"PATH": os.environ.get("PATH", os.defpath)}


def _platform_lacks() -> str:
    if sys.platform != "linux":
        return "Linux"
    if os.geteuid() != 0:
        return "root"
    if not os.access("/sys/fs/cgroup", os.W_OK) and not os.access("/sys/fs/cgroup/pids", os.W_OK):
        return "cgroups that it may write to (in a container: --privileged)"
    return ""


def _cni_plugins() -> Path | None:
    return next((Path(folder) for folder in _CNI_FOLDERS if Path(folder, "bridge").exists()), None)


def _output(*argv: str) -> str:
    done = subprocess.run(argv, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        raise WireloomError(f"{' '.join(argv)} exited with status {done.returncode}: {done.stderr.strip()}")
    return done.stdout
