"""A node's init: it isolates the node, then runs containerd and the kubelet.

It starts in new PID and mount namespaces, so when it ends the kernel ends every process and mount of the
node. Its argument is a JSON object, written by `node`. It imports only the standard library, and
reaps every orphan of the node, so it cannot use the `Supervisor`.
"""

import contextlib
import ctypes
import json
import os
import queue
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

LOOPBACK = "127.0.0.1"
_CLONE_NEWCGROUP, _CLONE_NEWNET = 0x02000000, 0x40000000
_MOST_EXITS, _WITHIN_SECONDS = 5, 60

# The kubelet sets any of these that it finds otherwise, and they belong to the whole machine.
_SYSCTLS = {
    "kernel/keys/root_maxbytes": 25_000_000,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
}


def run(*argv: str | Path) -> None:
    subprocess.run(argv, check=True)


def unshare(flag: int) -> None:
    """Make a namespace for the calling thread, and for those that it goes on to start."""
    if ctypes.CDLL(None, use_errno=True).unshare(flag):
        raise OSError(ctypes.get_errno(), "cannot make a namespace")


def isolate_network(address: str, api_port: int, kubelet_port: int) -> None:
    """Only two loopback ports are relayed: the API server's outwards, and the kubelet's inwards."""
    from_host = socket.create_server((LOOPBACK, kubelet_port))
    from_node: queue.SimpleQueue[socket.socket] = queue.SimpleQueue()
    # Started first, so that it stays on the host's network.
    threading.Thread(target=lambda: relay(from_node.get(), api_port), daemon=True).start()
    unshare(_CLONE_NEWNET)
    run("ip", "link", "set", "lo", "up")
    run("ip", "link", "add", "lan", "up", "type", "bridge")
    run("ip", "address", "add", f"{address}/24", "dev", "lan")
    from_node.put(socket.create_server((LOOPBACK, api_port)))
    threading.Thread(target=relay, args=(from_host, kubelet_port), daemon=True).start()


def relay(listener: socket.socket, port: int) -> None:
    while True:
        threading.Thread(target=splice, args=(listener.accept()[0], port), daemon=True).start()


def splice(client: socket.socket, port: int) -> None:
    with contextlib.suppress(OSError), client, socket.create_connection((LOOPBACK, port)) as server:
        answers = threading.Thread(target=pump, args=(server, client), daemon=True)
        answers.start()
        pump(client, server)
        answers.join()


def pump(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def isolate_cgroups(cgroups: list[dict[str, str]]) -> None:
    """Make the node's cgroups look like the roots, in a /sys that shows the node's own devices."""
    for cgroup in cgroups:
        Path(cgroup["path"], "cgroup.procs").write_text("0")
    unshare(_CLONE_NEWCGROUP)
    run("umount", "--lazy", "/sys")
    run("mount", "-t", "sysfs", "sysfs", "/sys")
    run("mount", "-t", "tmpfs", "tmpfs", "/sys/fs/cgroup")
    for cgroup in cgroups:
        os.makedirs(cgroup["mount"], exist_ok=True)
        run("mount", "-t", cgroup["type"], "-o", cgroup["options"], "cgroup", cgroup["mount"])
        if cgroup["type"] == "cgroup2":  # A v2 group with processes cannot delegate.
            os.makedirs(leaf := Path(cgroup["mount"], "init"), exist_ok=True)
            (leaf / "cgroup.procs").write_text("0")


def isolate_files(folder: Path) -> None:
    """containerd, the kubelet and the CNI plugins have fixed paths, so mount over those."""
    run("mount", "-t", "proc", "proc", "/proc")
    run("mount", "--bind", folder / "var/log", "/var/log")
    run("mount", "--bind", folder / "var/lib", "/var/lib")
    run("mount", "-t", "tmpfs", "tmpfs", "/run")
    for name, value in _SYSCTLS.items():
        stand_in = Path("/run", name.replace("/", "."))
        stand_in.write_text(f"{value}\n")
        run("mount", "--bind", stand_in, f"/proc/sys/{name}")
    run("mount", "--make-rshared", "/")  # Only within the node: `unshare` made the mounts private.


class Daemon:
    """A program that is started again when it exits, as on any node: its containers outlive it."""

    def __init__(self, argv: list[str]) -> None:
        self._argv = argv
        self._exits: list[float] = []
        self.process = subprocess.Popen(argv)

    def restart(self, status: int) -> None:
        now = time.monotonic()
        self._exits = [*(then for then in self._exits if now - then < _WITHIN_SECONDS), now]
        self.process.returncode = status  # or `subprocess` would wait for its id, which may be given out anew
        message = f"{Path(self._argv[0]).name} exited with status {status}"
        if len(self._exits) == _MOST_EXITS:
            sys.exit(f"{message}, and {_MOST_EXITS} times within {_WITHIN_SECONDS} s: the node stops")
        print(f"{message}: starting it again", flush=True)
        time.sleep(0.5)  # a kubelet exits at once while containerd is down
        self.process = subprocess.Popen(self._argv)


def keep_running(*daemons: Daemon) -> None:
    while True:
        pid, status = os.wait()  # also for the node's orphans
        for daemon in daemons:
            if daemon.process.pid == pid:
                daemon.restart(os.waitstatus_to_exitcode(status))


def main() -> None:
    if os.getpid() != 1:
        sys.exit("this would change the host's mounts: start it through wireloom.local.Node")
    plan, folder = json.loads(sys.argv[1]), Path.cwd()
    (folder / "pid").write_text(os.readlink("/proc/self"))  # as the host knows it
    socket.sethostname(plan["name"])
    isolate_network(plan["address"], plan["api_port"], plan["kubelet_port"])
    isolate_cgroups(plan["cgroups"])
    isolate_files(folder)
    containerd = Daemon(plan["containerd"])
    run(*plan["import"])  # which waits for containerd
    keep_running(containerd, Daemon(plan["kubelet"]))


if __name__ == "__main__":
    main()
