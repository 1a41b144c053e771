"""Network namespaces of a test's own. None has a route out."""

import ctypes
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from support.system.programs import needs

from wireloom.local import Process, wait_until
from wireloom.local.node.main import relay

needs_namespaces = (
    needs("ip", "nsenter", "setpriv", "unshare")
    if sys.platform == "linux" and os.geteuid() == 0
    else pytest.mark.system(missing=["Linux and root"])
)


class Network:
    def __init__(self, stack):
        self._stack = stack
        self.pid = stack.enter_context(
            Process("a namespace", ["unshare", "--net", "sleep", "3600"], grace=0)
        ).pid
        self._path = f"/proc/{self.pid}/ns/net"
        ours = os.readlink("/proc/self/ns/net")
        wait_until(lambda: os.readlink(self._path) != ours, timeout=10, what="a namespace")
        self.entering = ["nsenter", f"--net={self._path}"]
        self.sh("ip link set lo up")

    def sh(self, *lines):
        return subprocess.check_output([*self.entering, "sh", "-ec", "\n".join(lines)], text=True)

    def connect(self, device, address, other, its_device, its_address):
        self.sh(f"ip link add {device} type veth peer name {its_device} netns {other.pid}")
        for network, name, own in ((self, device, address), (other, its_device, its_address)):
            network.sh(f"ip address add {own} dev {name}", f"ip link set {name} up")

    def inside(self, function):
        """Call it in a thread that has joined the namespace. A socket stays where it was made."""

        def call():
            with open(self._path) as namespace:
                assert not ctypes.CDLL(None).setns(namespace.fileno(), 0)
            return function()

        with ThreadPoolExecutor(1) as pool:
            return pool.submit(call).result()

    def let_reach(self, port):
        """One of the machine's loopback ports, on the namespace's own loopback."""
        listener = self._stack.enter_context(self.inside(lambda: socket.create_server(("127.0.0.1", port))))
        self._stack.callback(listener.shutdown, socket.SHUT_RDWR)

        def serve():
            with suppress(OSError):
                relay(listener, port)

        threading.Thread(target=serve, daemon=True).start()


def confined(container):
    """The start of a command that has the container's capabilities, and can read the checkout."""
    kept = [*container["securityContext"]["capabilities"]["add"], "DAC_READ_SEARCH"]
    return ["setpriv", f"--bounding-set=-all,{','.join(f'+{one.lower()}' for one in kept)}"]
