"""The operator in this process, on a real API server under the printed roles."""

import base64
import itertools
from collections import defaultdict
from contextlib import ExitStack

import pytest
from support.api import NAMESPACE, POD, SECRET
from support.deployed import COMPAT, manifest
from wireloom.operators.srlinux.app import app
from wireloom.operators.srlinux.settings import Settings

from wireloom.kube.pods import commands

from .containers import Container
from .device import Device, free_port
from .nodes import create_node, run_pod

UPSTREAM_CRD = list(COMPAT.glob("srlinux/kne.srlinux.dev_*.yaml"))


class Bench:
    def __init__(self, start, stack, monkeypatch, **settings):
        self.stack, self.port = stack, free_port()
        self.containers, self.hosts = defaultdict(Container), {}
        monkeypatch.setattr(commands, "run_command", self._exec)
        self.fleet = start(app(Settings(srlinux_ssh_port=self.port, **settings)), crds=UPSTREAM_CRD)
        self.home = self.fleet.home
        self._addresses = (f"127.0.7.{number}" for number in itertools.count(1))

    def _exec(self, api, pod, words, *, container, stdin, **_):
        return self.containers[container].run(words, stdin)

    def pod(self, name, namespace="default"):
        return self.home.get(POD, name, namespace=namespace)

    def boot(self, name, **options):
        """The next settle finds it ready."""
        create_node(self.home, name, **options)
        self.fleet.settle(check=False)
        return self.run(name)

    def run(self, name, **state):
        """Returns its container. `hosts` has the SSH server at its address."""
        if name not in self.hosts:
            self.hosts[name] = self.stack.enter_context(Device(next(self._addresses), self.port))
        run_pod(self.home, name, self.hosts[name].address, **state)
        return self.containers[name]

    def licences(self, namespace, **data):
        self.home.apply(manifest(NAMESPACE, namespace, ""))
        encoded = {f"{key}.key": base64.b64encode(text.encode()).decode() for key, text in data.items()}
        return self.home.apply(manifest(SECRET, "srlinux-licenses", namespace, data=encoded))


@pytest.fixture
def start(wireloom_fleet, monkeypatch):
    with ExitStack() as stack:
        yield lambda **settings: Bench(wireloom_fleet, stack, monkeypatch, **settings)


@pytest.fixture
def bench(start):
    return start()
