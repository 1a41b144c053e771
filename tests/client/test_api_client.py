"""`api_client()` on a real API server, as users of the official package call it."""

import json
import subprocess
import sys

import pytest
import urllib3
from kubernetes import client as k8s
from kubernetes import dynamic, stream, utils, watch
from support.api import CONFIG_MAP, SECRET, WIDGET, manifest
from support.kube import mock
from support.kube.configs import PLANTED, everything_in, kubeconfig, printing, script
from support.proxy import Proxy

from wireloom import Client, Unreachable, UsageError
from wireloom.kube.raw import RawRequest


@pytest.fixture
def api(home):
    with Client(home.server.kubeconfig, manager="mine") as client:
        yield client.api_client()


@pytest.fixture
def core(api):
    return k8s.CoreV1Api(api)


def config_map(name, labels=None, **data):
    return k8s.V1ConfigMap(metadata=k8s.V1ObjectMeta(name=name, labels=labels), data=data)


def client_of(tmp_path, cluster, user=None):
    (tmp_path / "kubeconfig").write_bytes(kubeconfig(cluster, user))
    return Client(tmp_path / "kubeconfig")


def test_each_verb_works_and_is_ours(core, home):
    ns = home.namespace
    made = core.create_namespaced_config_map(ns, config_map("c", a="1"))
    made.data["b"] = "2"
    core.replace_namespaced_config_map("c", ns, made)
    core.patch_namespaced_config_map("c", ns, {"data": {"c": "3"}})
    last = core.patch_namespaced_config_map("c", ns, [{"op": "remove", "path": "/data/a"}])
    assert last.data == home.get(CONFIG_MAP, "c")["data"] == {"b": "2", "c": "3"}
    assert {one.manager for one in last.metadata.managed_fields} == {"mine", "mine/create"}
    assert [one.metadata.name for one in core.list_namespaced_config_map(ns).items] == ["c"]
    assert (
        json.loads(core.read_namespaced_config_map("c", ns, _preload_content=False).data)["data"]["b"] == "2"
    )
    assert core.read_namespace_status(ns).status.phase == "Active"
    core.delete_namespaced_config_map("c", ns)
    assert home.get(CONFIG_MAP, "c") is None


def test_a_refusal_is_the_packages_own_exception_with_the_servers_status(api, core, home):
    ns, custom = home.namespace, k8s.CustomObjectsApi(api)
    core.create_namespaced_config_map(ns, config_map("c"))
    for call, code, reason in (
        (lambda: core.read_namespaced_config_map("none", ns), 404, "NotFound"),
        (lambda: core.delete_namespaced_secret("none", ns), 404, "NotFound"),
        (lambda: core.read_namespaced_pod_log("none", ns), 404, "NotFound"),
        (lambda: core.create_namespaced_config_map(ns, config_map("c")), 409, "AlreadyExists"),
        (lambda: custom.list_cluster_custom_object("none.example.com", "v1", "nones"), 404, "NotFound"),
        (lambda: custom.list_cluster_custom_object("example.com", "v1", "nones"), 404, "NotFound"),
        (
            lambda: custom.get_namespaced_custom_object("example.com", "v1", ns, "gadgets", "g"),
            404,
            "NotFound",
        ),
        (lambda: core.create_namespaced_config_map(ns, config_map("Not a name")), 422, "Invalid"),
    ):
        with pytest.raises(k8s.ApiException) as raised:
            call()
        assert (raised.value.status, json.loads(raised.value.body)["reason"]) == (code, reason)
    assert json.loads(raised.value.body)["details"]["causes"][0]["field"] == "metadata.name"


def test_a_proxys_404_is_no_absence(proxy, tmp_path):
    (tmp_path / "kubeconfig").write_text(proxy.kubeconfig_for("admin"))
    proxy.spoil("configmaps", mock.reply(b"404 page not found\n", 404), 10)
    with Client(tmp_path / "kubeconfig", timeout=0.5) as client, pytest.raises(k8s.ApiException) as raised:
        k8s.CoreV1Api(client.api_client()).read_namespaced_config_map("c", "default")
    assert (raised.value.status, "check any proxy" in raised.value.body) == (502, True)


def test_a_refusal_about_a_secret_quotes_none_of_it(core, home):
    home.create(SECRET, "s", metadata={"annotations": {"copy": PLANTED}}, stringData={"password": PLANTED})
    with pytest.raises(k8s.ApiException) as raised:
        core.patch_namespaced_secret(
            "s", home.namespace, [{"op": "add", "path": "/immutable", "value": "no"}]
        )
    assert raised.value.status == 422
    assert PLANTED not in everything_in(raised.value)


def test_the_dynamic_client_and_the_utils_work(api, home, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    ns = home.namespace
    utils.create_from_dict(api, manifest(CONFIG_MAP, "created", ns))
    utils.create_from_dict(
        api, manifest(CONFIG_MAP, "applied", ns, data={"a": "b"}), namespace=ns, apply=True
    )
    assert [one["metadata"]["name"] for one in home.list(CONFIG_MAP)] == ["applied", "created"]

    home.widget("w")
    widgets = dynamic.DynamicClient(api).resources.get(api_version=WIDGET.api_version, kind=WIDGET.kind)
    merge = "application/merge-patch+json"
    assert widgets.patch({"spec": {"size": 5}}, name="w", namespace=ns, content_type=merge).spec.size == 5
    widgets.delete("w", ns)
    with pytest.raises(dynamic.exceptions.NotFoundError):
        widgets.get("w", ns)


def test_a_collection_is_deleted_as_far_as_its_selector_goes(core, home):
    for name, colour in ("a", "red"), ("b", "red"), ("c", "blue"):
        core.create_namespaced_config_map(home.namespace, config_map(name, {"colour": colour}))
    core.delete_collection_namespaced_config_map(home.namespace, label_selector="colour=red")
    assert [one["metadata"]["name"] for one in home.list(CONFIG_MAP)] == ["c"]


def test_a_dry_run_of_a_delete_deletes_nothing_though_it_has_a_body(core, home):
    home.create(CONFIG_MAP, "c")
    core.delete_namespaced_config_map(
        "c", home.namespace, dry_run="All", body=k8s.V1DeleteOptions(kind="DeleteOptions")
    )
    assert home.get(CONFIG_MAP, "c")


def test_what_it_cannot_do_says_so_and_sends_nothing(tmp_path):
    with mock.MockServer() as server, client_of(tmp_path, {"server": server.url}) as client:
        core = k8s.CoreV1Api(client.api_client())
        for call, words in (
            (lambda: next(watch.Watch().stream(core.list_namespace)), "cannot watch"),
            (lambda: core.read_namespaced_pod_log("p", "ns", follow=True), "follow a log"),
            (lambda: stream.stream(core.connect_get_namespaced_pod_exec, "p", "ns"), "use exec"),
            (lambda: stream.portforward(core.connect_get_namespaced_pod_portforward, "p", "ns"), "use exec"),
            (lambda: core.connect_post_namespaced_pod_attach("p", "ns"), "use exec"),
            (lambda: core.list_namespace(async_req=True), "async_req"),
            (lambda: core.list_namespace(_headers={"Impersonate-User": "me"}), "impersonate-user"),
            (lambda: core.delete_namespaced_config_map("", "ns"), "empty name"),
            (lambda: core.list_namespaced_config_map(""), "empty name or namespace"),
            (lambda: core.read_namespaced_config_map("../secrets/s", "ns"), "'..'"),
        ):
            with pytest.raises(UsageError, match=words):
                call()
    assert server.seen == []


def test_it_has_a_plugins_token_and_goes_through_the_proxy(tmp_path):
    plugin = {"command": script(tmp_path / "plugin", printing(token="granted"))}
    user = {"exec": plugin | {"apiVersion": "client.authentication.k8s.io/v1"}, "as": "someone"}
    with (
        mock.MockServer(mock.reply({"items": []})) as server,
        Proxy(int(server.url.rpartition(":")[2]), tunnel=True) as tunnel,
        client_of(
            tmp_path, {"server": server.url, "proxy-url": f"http://127.0.0.1:{tunnel.port}"}, user
        ) as client,
    ):
        core = k8s.CoreV1Api(client.api_client())
        assert tunnel.accepted == 0
        assert core.list_namespaced_config_map("default").items == []
        assert (server.logins, server.seen[0].headers["Impersonate-User"]) == (["Bearer granted"], "someone")
        assert tunnel.accepted == 1


def test_the_callers_own_timeout_is_told_from_a_cluster_that_is_down(tmp_path):
    script = mock.silence, mock.hang_up, mock.hang_up
    with mock.MockServer(*script) as server, client_of(tmp_path, {"server": server.url}) as client:
        core = k8s.CoreV1Api(client.api_client())
        with pytest.raises(urllib3.exceptions.ReadTimeoutError):
            core.list_namespaced_config_map("default", _request_timeout=0.3)
        with pytest.raises(Unreachable):
            core.list_namespaced_config_map("default", _request_timeout=20)


@pytest.mark.parametrize(
    ("line", "about", "may_change"),
    [
        ("GET /api/v1/namespaces", ("namespaces", "", "", ""), False),
        ("DELETE /api/v1/namespaces/a", ("namespaces", "", "a", ""), True),
        ("PUT /api/v1/namespaces/a/finalize", ("namespaces", "", "a", "finalize"), True),
        ("PUT /api/v1/namespaces/status/pods/status/status", ("pods", "status", "status", "status"), True),
        ("GET /api/v1/namespaces/a/pods/p%2Fproxy", ("pods", "a", "p", "proxy"), True),
        (
            "POST /api/v1/namespaces/a/services/s:80/proxy/x//y/?dryRun=All",
            ("services", "a", "s:80", "proxy"),
            True,
        ),
        ("POST /apis/apps/v1/namespaces/a/deployments?dryRun=All", ("deployments", "a", "", ""), False),
        (
            "POST /apis/authorization.k8s.io/v1/subjectaccessreviews",
            ("subjectaccessreviews", "", "", ""),
            False,
        ),
        ("GET /apis/apps/v1/", ("", "", "", ""), False),
        ("POST /anything?dryRun=All", ("", "", "", ""), True),
    ],
)
def test_a_request_is_read_as_a_server_would_read_it(line, about, may_change):
    request = RawRequest.parse(*line.split(), None, "application/json", "*/*")
    assert (request.plural, request.namespace, request.name, request.subresource) == about
    assert request.may_change_something is may_change


def test_the_package_is_not_imported_until_it_is_used(home):
    program = f"""
import sys, wireloom
with wireloom.Client({str(home.server.kubeconfig)!r}) as client:
    client.apply({manifest(CONFIG_MAP, "c", home.namespace)!r})
    assert "kubernetes" not in sys.modules
    client.api_client()
    assert "kubernetes" in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
