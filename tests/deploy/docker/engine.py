"""A real Docker engine, in namespaces, a folder and cgroups of its own, with no route out."""

import dataclasses
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from support.system.networks import Network
from support.system.programs import needs

from wireloom.local import Node, Process, find, wait_until
from wireloom.local.node import cgroups
from wireloom.local.node.main import relay
from wireloom.local.process import reaper

from ..cluster import publish

needs_engine = [
    pytest.mark.system(missing=Node.missing()),
    needs("docker", "dockerd", "iptables", "ps", "tini-static"),
]


class Engine:
    """Calling it runs `docker`, with none of the user's configuration. It ends with `stack`."""

    def __init__(self, stack):
        self._stack, self.network = stack, Network(stack)
        self.folder = folder = reaper.make_folder("docker")
        stack.callback(reaper.remove_folder, folder)
        groups = cgroups.make(folder.name)
        for group in groups:
            stack.callback(reaper.remove_cgroup, Path(group.path))
        cgroups.limit(groups, cgroups.Limits())

        for name in ("var/lib", "var/log", "client/cli-plugins"):
            (folder / name).mkdir(parents=True)
        (folder / "client/cli-plugins/docker-compose").symlink_to(find("docker-compose"))
        path, host = {"PATH": os.environ["PATH"]}, f"unix://{folder}/socket"
        self._environment = path | {
            "DOCKER_HOST": host,
            "DOCKER_CONFIG": str(folder / "client"),
            "DOCKER_BUILDKIT": "0",  # Debian has no buildx, and Compose refuses conda-forge's.
        }
        settings = {
            "hosts": [host],
            "data-root": "/run/docker-data",  # which is in memory, where copying layers is quickest
            "exec-opts": ["native.cgroupdriver=cgroupfs"],
            "init-path": shutil.which("tini-static"),
        }
        (folder / "daemon.json").write_text(json.dumps(settings))
        command = [
            *self.network.entering,
            *("unshare", "--pid", "--fork", "--kill-child"),
            *("--mount", "--propagation=private", "--uts", "--ipc"),
            *(sys.executable, "-P", Path(__file__).with_name("engine_main.py")),
            json.dumps([dataclasses.asdict(group) for group in groups]),
            *("dockerd", f"--config-file={folder}/daemon.json"),
        ]
        self._process = Process("dockerd", command, env=path, cwd=folder, log=folder / "log", grace=0)
        stack.enter_context(self._process)

    def wait_until_ready(self):
        def answers():
            assert self._process.running, self._process.output()
            return (self.folder / "socket").exists() and self.attempt("version").returncode == 0

        wait_until(answers, timeout=120, what="dockerd to answer")

    def attempt(self, *args):
        command = ["docker", *map(str, args)]
        streams = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        return subprocess.run(command, env=self._environment, timeout=600, **streams)

    def __call__(self, *args):
        done = self.attempt(*args)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def load(self, image):
        """An archive that `wireloom.local.node.images` has made."""
        subprocess.run(["docker", "load", "--quiet"], input=image, env=self._environment, check=True)

    def let_reach(self, address, port):
        """Containers that dial this address and port get the same port of the machine's loopback."""
        self.network.sh(f"ip address add {address}/32 dev lo")
        listener = self.network.inside(lambda: socket.create_server((address, port)))
        self._stack.enter_context(listener)
        self._stack.callback(listener.shutdown, socket.SHUT_RDWR)

        def serve():
            with suppress(OSError):
                relay(listener, port)

        threading.Thread(target=serve, daemon=True).start()

    def publish(self, port):
        """Returns a port of the machine's loopback that leads to this one of the engine's."""
        return publish(
            self._stack, lambda: self.network.inside(lambda: socket.create_connection(("127.0.0.1", port)))
        )

    def send_signal(self, name, pid):
        """To a process as the engine numbers it. `docker kill` would count as a stop that the user wants."""
        assert self._process.running  # or its id may be another process's by now
        entering = ["nsenter", f"--target={(self.folder / 'pid').read_text()}", "--pid"]
        subprocess.run([*entering, "sh", "-c", f"kill -{name} {pid}"], check=True)
