"""What a key that reads many Secrets asks of the API server, and what its worker keeps of them."""

import pytest
from support.api import SECRET, WIDGET
from support.installation import eventually
from support.kube.fault_proxy import ALWAYS
from support.kube.mock import status

from wireloom import App, Key, Kind
from wireloom.reconcile import sensitive_bodies
from wireloom.reconcile.sensitive_bodies import SensitiveBodies
from wireloom.store.work_items import WorkItem

NAMES = [f"s{number:02}" for number in range(40)]
GET, LIST = r"^GET .*/secrets/s\d", r"^GET .*/secrets\?(?!.*watch)"


class Readers:
    """One key that reads all the Secrets, in the way that `way` names."""

    def __init__(self, installation, start_rig, proxy, edge):
        self.proxy, self.edge, self.way, self.seen = proxy, edge, "list", []
        app, secrets = App(), Kind("v1", "Secret", namespaces=[edge.namespace])

        @app.index(secrets)
        def by_initial(obj):
            return [obj["metadata"]["name"][0]]

        @app.controller(Kind(WIDGET.api_version, WIDGET.kind, namespaces=[edge.namespace]), reads=[secrets])
        def c(ctx, key):
            ways = {
                "list": lambda: ctx.list(secrets),
                "index": lambda: ctx.list(secrets, index=(by_initial, "s")),
                "lookup": lambda: ctx.lookup(by_initial, "s").values(),
                "gets": lambda: [ctx.get(secrets, name) for name in NAMES],
            }
            self.seen = [obj["data"]["a"] for obj in ways[self.way]()]

        for name in NAMES:
            edge.create(SECRET, name, data={"a": "b2xk"})
        edge.widget("w")
        proxy.register(installation)
        self.rig = start_rig(app)
        installation.wait_ready("edge1")
        self.rig.catch_up()

    def restart(self):
        self.rig.runtime.bodies = SensitiveBodies(self.rig.store.caches)

    def requests(self):
        """Run the key, and count its GETs and lists."""
        self.proxy.seen.clear()
        assert self.rig.run(WorkItem("c", Key("edge1", self.edge.namespace, "w"))).last_failure is None
        assert len(self.seen) == len(NAMES)
        return len(self.proxy.requests(GET)), len(self.proxy.requests(LIST))


@pytest.fixture
def readers(installation, start_rig, proxy, edge):
    return Readers(installation, start_rig, proxy, edge)


def test_a_cold_process_lists_and_a_warm_one_gets_only_what_changed(readers, edge):
    for readers.way, name in zip(("list", "index", "lookup"), NAMES, strict=False):
        readers.restart()
        assert readers.requests() == (0, 1)
        edge.patch(SECRET, name, {"data": {"a": "bmV3"}})
        readers.rig.catch_up()
        assert readers.requests() == (1, 0)
        assert readers.seen[NAMES.index(name)] == "bmV3"


def test_many_single_gets_become_a_list_and_sooner_if_the_last_run_made_them_too(readers):
    readers.way = "gets"
    assert readers.requests() == (31, 1)
    assert readers.requests() == (0, 0)
    readers.restart()
    assert readers.requests() == (3, 1)


def test_a_list_that_is_ahead_of_the_watch_serves_and_one_that_is_refused_gives_way_to_gets(readers, edge):
    readers.rig.stop_watcher()
    edge.patch(SECRET, NAMES[0], {"data": {"a": "bmV3"}})
    assert (readers.requests(), readers.seen[0]) == ((0, 1), "bmV3")
    readers.restart()
    readers.proxy.spoil(LIST, status(403, "Forbidden"), ALWAYS)
    assert (readers.requests(), readers.seen[0]) == ((len(NAMES), 1), "bmV3")


def test_memory_is_bounded_in_bytes_and_what_does_not_fit_is_listed(readers, monkeypatch):
    monkeypatch.setattr(sensitive_bodies, "_CAPACITY", 10_000)
    for _ in range(2):
        assert readers.requests() == (0, 1)
        assert 0 < readers.rig.runtime.bodies.size <= 10_000


def test_an_idle_worker_drops_unused_bodies_and_those_of_a_removed_cluster(readers, home, monkeypatch):
    monkeypatch.setattr(sensitive_bodies, "_SWEEP_INTERVAL", 0.02)
    bodies = readers.rig.runtime.bodies
    with monkeypatch.context() as patch:
        readers.requests()
        assert bodies.size
        patch.setattr(sensitive_bodies, "_IDLE_LIFETIME", 0)
        eventually(lambda: not bodies.size)
    readers.requests()
    assert bodies.size
    home.delete(SECRET, "edge1-kubeconfig")
    eventually(lambda: not bodies.size)
