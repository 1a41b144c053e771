"""Real servers, shared by the whole test run. A test that stops or breaks one starts its own."""

import gc
import logging
import os
import sys
import threading

import pytest
import structlog
from support import tiers
from support.api import GADGET_CRD, WIDGET_CRD, Api
from support.installation import Installation
from support.kube import handshakes
from support.kube.fault_proxy import FaultProxy
from support.rig import Rig
from support.store.fake_redis import fake_redis
from support.system.release import Release

from wireloom.local import LocalFleet, RedisServer
from wireloom.logs import repeats

# Dozens of servers share the cores. With a thread for each core, they spend a fifth more on handing over.
os.environ.setdefault("GOMAXPROCS", "1")
os.environ.setdefault("GOGC", "300")


def pytest_configure(config):
    config.pluginmanager.register(tiers)
    handshakes.use_p256()


@pytest.hookimpl(trylast=True)  # after the tiers have made their choice
def pytest_collection_modifyitems(items):
    """Put off the files that start shared API servers, since each costs 1% of a core from then to the end.

    The files with servers of their own are also the longest, so the run does not end by waiting for one.
    """
    ranks = {}
    for item in items:
        rank = 2 if "_wireloom_servers" in item.fixturenames else int("servers" in item.fixturenames)
        ranks[item.path] = max(rank, ranks.get(item.path, 0))
    items.sort(key=lambda item: ranks[item.path])


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk every module and test


@pytest.fixture(autouse=True)
def _restore_logging():
    """A command that is run in this process ties the logs to that test's captured stderr."""
    root = logging.getLogger()
    handlers, level = list(root.handlers), root.level
    hooks = threading.excepthook, sys.unraisablehook
    yield
    if structlog.is_configured():
        structlog.reset_defaults()
        root.handlers, root.level = handlers, level
        threading.excepthook, sys.unraisablehook = hooks


@pytest.fixture(scope="session")
def servers():
    with LocalFleet(["mgmt", "edge1", "edge2"]) as fleet:
        yield fleet


@pytest.fixture(scope="session")
def redis_server():
    with RedisServer() as server:
        yield server


@pytest.fixture(params=["fakeredis", pytest.param("redis", marks=pytest.mark.servers)])
def redis_url(request):
    """Runs a test twice, on fakeredis and on Redis, so that the two cannot drift apart."""
    if request.param == "redis":
        yield request.getfixturevalue("redis_server").url
    else:
        with fake_redis() as url:
            yield url


@pytest.fixture(scope="session")
def servers_with_crds(servers):
    """`servers`, each serving the example's Widget and the cluster-scoped Gadget."""
    for server in servers:
        Api(server).install(WIDGET_CRD, GADGET_CRD)
    return servers


@pytest.fixture
def installation(servers_with_crds, redis_server, tmp_path):
    with Installation(servers_with_crds, redis_server.url, tmp_path) as started:
        yield started


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    return Release(tmp_path_factory.mktemp("release"))


@pytest.fixture
def start_rig(installation):
    rigs = []

    def start(*apps, **options):
        rigs.append(Rig(installation, *apps, **options))
        return rigs[-1]

    yield start
    for rig in rigs:
        rig.stop_watcher()
    repeats.flush()  # Its timer would log in the middle of a later test.


@pytest.fixture
def home(installation):
    return installation["mgmt"]


@pytest.fixture
def edge(installation):
    return installation["edge1"]


@pytest.fixture
def proxy(servers):
    with FaultProxy(servers["edge1"]) as started:
        yield started
