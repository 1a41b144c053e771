"""Operators as they are deployed: from what the commands print, under those roles, in their own processes."""

import functools
import os
import urllib.request
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import yaml
from support import forked
from support.api import ROOT, SECRET, Api
from support.installation import Installation

from wireloom import Client, Kind
from wireloom.local import LocalFleet, RedisServer
from wireloom.testing.accounts import install_account

EVENT = Kind("v1", "Event")
COMPAT = Path(os.environ.get("WIRELOOM_TEST_COMPAT") or ROOT.parent / "shared/compat")


def public(path):
    """Another project's file, which is not ours to keep in the repository."""
    if not (COMPAT / path).exists():
        pytest.xfail(f"WIRELOOM_TEST_COMPAT has no {path}")
    return COMPAT / path


@functools.cache
def printed(*command):
    done = forked.run(*command)
    assert done.returncode == 0, done.stderr
    return list(yaml.load_all(done.stdout, yaml.CSafeLoader))


def manifest(kind, name, namespace="default", *, labels=None, annotations=None, **parts):
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    return {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, **parts}


def events(client, reason, name=None):
    """The messages."""
    return [
        one["message"]
        for one in client.list(EVENT)
        if one["reason"] == reason and name in (None, one["involvedObject"]["name"])
    ]


def answers(url):
    try:
        with urllib.request.urlopen(url, timeout=5) as reply:
            return reply.status == 200
    except OSError:
        return False


class Deployed:
    """`words` are the APPs and their flags. `deployed["edge1"]` is an administrator's Client."""

    def __init__(self, stack, folder, *words, clusters=("mgmt", "edge1"), crds=()):
        self.stack, self.folder, self.words = stack, folder, words
        self.servers = stack.enter_context(LocalFleet(clusters))
        self.redis = stack.enter_context(RedisServer())
        self.clients = {one.name: stack.enter_context(Client(one.kubeconfig)) for one in self.servers}
        self.home = self.clients["mgmt"]
        for server in self.servers:
            Api(server).install(*crds, *printed("crds", *words))
            side = "home" if server.name == "mgmt" else "member"
            self.account(server.name, server.name, printed("rbac", *words, f"--for={side}"))
        self.installation = stack.enter_context(Installation(self.servers, self.redis.url, folder))
        self.installation.options |= {
            "kubeconfig": folder / "mgmt",
            "secret_namespace": "wireloom",
            "removal_grace": 1,
        }
        self.secrets = {name: self.register(name) for name in clusters[1:]}

    def __getitem__(self, cluster):
        return self.clients[cluster]

    def account(self, cluster, name, manifests):
        """Returns the path of its kubeconfig."""
        (self.folder / name).write_text(install_account(self.servers[cluster], manifests))
        return self.folder / name

    def register(self, cluster):
        data = {"value": (self.folder / cluster).read_text()}
        return self.home.create(manifest(SECRET, f"{cluster}-kubeconfig", "wireloom", stringData=data))

    def start(self, workers=3):
        self.operator = self.installation.start("run", *self.words, workers=workers)

    def cli(self, *args):
        """As an administrator."""
        return self.installation.cli(*args, kubeconfig=self.servers["mgmt"].kubeconfig)


@contextmanager
def deployed(folder, *words, **options):
    with ExitStack() as stack:
        yield Deployed(stack, folder, *words, **options)
