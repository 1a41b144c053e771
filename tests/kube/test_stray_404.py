"""A proxy's 404 is an outage, and never says that a kind or an object is absent."""

import pytest
from support.api import CONFIG_MAP, POD, WIDGET, crd, manifest
from support.fleet import Fleet
from support.installation import eventually
from support.kube.fault_proxy import ALWAYS, FaultProxy, answering_404
from support.kube.mock import reply

from wireloom import HOME, ApiError, App, Client, Kind, NotFound, Unreachable
from wireloom.model.errors import NotServed

STATUS = {"kind": "Status", "apiVersion": "v1", "code": 404, "reason": "NotFound"}
BODIES = [b"404 page not found\n", STATUS, STATUS | {"details": {"kind": "clusters", "name": "c-1"}}]


@pytest.fixture
def proxy(servers_with_crds):
    with FaultProxy(servers_with_crds["edge1"]) as started:
        yield started


@pytest.fixture
def client(proxy, tmp_path):
    (path := tmp_path / "kubeconfig").write_text(proxy.kubeconfig_for("admin"))
    with Client(path) as opened:
        yield opened


def test_a_member_whose_proxy_answers_404_is_down_and_a_deleted_owner_waits_for_it(
    start_rig, installation, home, proxy
):
    app, served, edge = App(), [], installation["edge1"]

    @app.controller(WIDGET, owns=[CONFIG_MAP], clusters=HOME)
    def spread(ctx, key):
        served.append(ctx.cluster("edge1").has(CONFIG_MAP))
        if obj := ctx.get(WIDGET, key):
            ctx.cluster("edge1").apply(manifest(CONFIG_MAP, key.name, key.namespace), owner=obj)

    proxy.register(installation)
    rig = start_rig(app)
    installation.wait_ready("edge1")
    home.widget("stays")
    home.widget("goes")
    rig.settle()
    before = {state.cache: state.status for state in rig.store.caches.states("edge1")}

    with answering_404(proxy):
        Fleet(installation).error("edge1", "404")
        eventually(lambda: all(state.error for state in rig.store.caches.states("edge1")))
        assert {state.cache: state.status for state in rig.store.caches.states("edge1")} == before
        home.delete(WIDGET, "goes")
        assert rig.errors()
        assert home.get(WIDGET, "goes")
    eventually(lambda: rig.step() and not home.get(WIDGET, "goes"))
    assert [child["metadata"]["name"] for child in edge.list(CONFIG_MAP)] == ["stays"]
    assert all(served)


@pytest.mark.parametrize("body", BODIES)
def test_no_call_takes_the_proxys_404_for_an_absence(installation, proxy, client, body):
    obj = installation["edge1"].create(CONFIG_MAP, "here")
    assert client.has(CONFIG_MAP)
    with answering_404(proxy, body):
        for call in (
            lambda: client.get(CONFIG_MAP, "here", namespace=installation.namespace),
            lambda: client.list(CONFIG_MAP),
            lambda: client.delete(obj),
            lambda: client.has(POD),
            lambda: client.has(WIDGET),
            lambda: next(client.watch(WIDGET)),
        ):
            with pytest.raises(Unreachable, match="404"):
                call()


@pytest.mark.parametrize("path", ["/apis/example.com/v1$", "/widgets"])
def test_a_404_that_discovery_contradicts_is_an_error_of_its_own(installation, proxy, client, path):
    proxy.spoil(path, reply(BODIES[0], 404), ALWAYS)
    for call in (
        lambda: client.get(WIDGET, "w", namespace=installation.namespace),
        lambda: next(client.watch(WIDGET)),
    ):
        with pytest.raises(ApiError, match="though the cluster serves the kind") as raised:
            call()
        assert not isinstance(raised.value, NotFound | NotServed)


def test_what_a_server_really_lacks_is_absent(installation, client):
    assert client.get(CONFIG_MAP, "nothing", namespace=installation.namespace) is None
    for api_version in ("v1", "v9", "example.com/v1", "example.com/v9", "nothing.example.com/v1"):
        assert not client.has(Kind(api_version, "Nothing"))

    clash = crd(Kind("example.com/v2", "Clash"))  # It is never established, since its short name is taken.
    clash["spec"]["names"]["shortNames"] = ["widgets"]
    installation["edge1"].create(
        Kind(clash["apiVersion"], clash["kind"]), clash["metadata"]["name"], spec=clash["spec"]
    )
    eventually(
        lambda: installation["edge1"].get(Kind("apiregistration.k8s.io/v1", "APIService"), "v2.example.com")
    )
    assert not client.has(Kind("example.com/v2", "Clash"))
