"""What handlers can do, on real API servers that ask one `wireloom run` under its printed roles."""

import base64
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from admission import gatekeeping
from admission.harness import APP, Guarded, post, review_of
from support.api import CONFIG_MAP, POD, SECRET, WIDGET, manifest
from support.installation import eventually
from wireloom.webhook import server
from wireloom.webhook.handling import lanes

from wireloom.kube.http.transport import Request
from wireloom.manifests.crds import crds_of
from wireloom.model.typed.resources import as_kind
from wireloom.testing.accounts import install_account

RACK = as_kind(gatekeeping.Rack)
PASSWORD = "correct-horse-battery"


@pytest.fixture(scope="module")
def fleet(servers_with_crds, redis_server, tmp_path_factory):
    folder, servers = (
        tmp_path_factory.mktemp("admission"),
        {name: servers_with_crds[name] for name in ("mgmt", "edge1")},
    )
    with Guarded(servers, redis_server.url, folder) as fleet:
        logins = {}
        for name, side in ("mgmt", "home"), ("edge1", "member"):
            fleet[name].install(*crds_of([gatekeeping.app]))
            account = f"{fleet.namespace}/operator"
            printed = fleet.cli("rbac", APP, "--for", side, "--service-account", account, webhook_url="")
            logins[name] = install_account(servers[name], list(yaml.safe_load_all(printed.stdout)))
        (folder / "home").write_text(logins["mgmt"])
        fleet["mgmt"].create(SECRET, "edge1-kubeconfig", stringData={"value": logins["edge1"]})
        fleet.early = [
            fleet.create("edge1", RACK, name, spec={"units": 3}).body for name in ("odd", "to-mend")
        ]
        fleet.role = fleet.start("run", APP, kubeconfig=folder / "home")
        fleet.wait_guarded("mgmt", "edge1")
        fleet.wait_ready("mgmt", "edge1")
        yield fleet


def test_a_member_refuses_a_name_that_exists_at_home_and_fills_in_a_default(fleet):
    assert fleet.widget("mgmt", "taken", namespace=fleet.namespace).ok
    refusal = eventually(lambda: not (answer := fleet.unique("edge1", "taken")).ok and answer)
    assert (refusal.code, refusal.message) == (403, "taken is in use in mgmt")

    stored = fleet.create("edge1", WIDGET, "free", metadata={"labels": {"unique": "yes"}}, spec={}).body
    assert stored["spec"] == {"size": 8}
    assert stored["metadata"]["annotations"] == {"example.com/made-in": "edge1"}
    eventually(lambda: not fleet.unique("mgmt", "free").ok)
    assert fleet.send("edge1", "PATCH", stored, {"spec": {"size": 9}}).ok, "it is no rival of its own"


def test_a_lookup_asks_no_cluster(fleet):
    def lists():
        metrics = fleet["mgmt"].client._transport.send(Request("GET", "/metrics"), time.monotonic() + 30).body
        counts = re.findall(
            rb'apiserver_request_total{[^}]*resource="widgets"[^}]*verb="LIST"[^}]*} (\d+)', metrics
        )
        return sum(map(int, counts))

    before = lists()
    assert all(fleet.unique("edge1", f"new-{number}").ok for number in range(20))
    assert before > 0
    assert lists() - before < 10


def test_a_refusal_and_its_warning_reach_the_user(fleet):
    answer = fleet.widget("edge1", "large", 49)
    assert (answer.message, answer.warnings) == ("spec.size can be 48 at most", ["large widgets are costly"])
    assert "check.widget.wireloom.io" in answer.body["message"]
    assert fleet["edge1"].get(WIDGET, "large", namespace=fleet.work) is None


def test_selectors_limit_what_is_asked(fleet):
    assert fleet.widget("edge1", "large", 49, dry_run=True, labels={"unchecked": "yes"}).ok
    assert fleet.widget("edge1", "large", 49, dry_run=True, namespace="default").ok


def test_a_request_says_who_asks_what_and_whether_it_is_a_dry_run(fleet):
    told = "request.operation, str(request.key), request.user.username, request.dry_run"
    code = f"request.warn(str([{told}, request.old and request.old['data']['n']]))"
    obj = manifest(CONFIG_MAP, "told", fleet.work, metadata={"labels": {"act": "yes"}})
    obj["data"] = {"code": code, "on_delete": code, "n": "1"}
    answers = [
        fleet.send("edge1", "POST", obj, dry_run=True),
        fleet.send("edge1", "POST", obj),
        fleet.send("edge1", "PATCH", obj, {"data": {"n": "2"}}),
        fleet.send("edge1", "DELETE", obj),
    ]
    key = f"edge1/{fleet.work}/told"
    assert [eval(answer.warnings[0]) for answer in answers] == [
        ["CREATE", key, "admin", True, None],
        ["CREATE", key, "admin", False, None],
        ["UPDATE", key, "admin", False, "1"],
        ["DELETE", key, "admin", False, "2"],
    ]


def test_a_dry_run_is_mutated_and_stores_nothing(fleet):
    assert fleet.create("edge1", WIDGET, "dry", dry_run=True, spec={}).body["spec"] == {"size": 8}
    assert fleet["edge1"].get(WIDGET, "dry", namespace=fleet.work) is None


def test_enforce_keeps_an_invalid_spec_or_status_from_being_stored(fleet):
    assert (
        "spec.units: Value error, must be even"
        in fleet.create("edge1", RACK, "rack", spec={"units": 5}).message
    )
    rack = fleet.create("edge1", RACK, "rack", spec={"units": 4}).body
    assert "must be even" in fleet.send("edge1", "PATCH", rack, {"spec": {"units": 7}}).message
    status = fleet.send("edge1", "PATCH", rack, {"status": {"used": -1}}, subresource="status")
    assert "status.used: Value error, must not be negative" in status.message


def test_an_object_that_was_stored_invalid_can_be_labelled_mended_and_deleted(fleet):
    odd, to_mend = fleet.early
    assert fleet.send("edge1", "PATCH", odd, {"metadata": {"labels": {"seen": "yes"}}}).ok
    assert not fleet.send("edge1", "PATCH", odd, {"spec": {"units": 5}}).ok
    looks = {"metadata": {"labels": {"looks": "yes"}}, "spec": {"units": 4}}
    assert "failed with InvalidObject" in fleet.create("edge1", RACK, "new", **looks).message
    assert fleet.send("edge1", "PATCH", to_mend, looks).ok, "though its handler reads both invalid ones"
    assert fleet.send("edge1", "DELETE", odd).ok


@pytest.mark.parametrize("annotations", [None, {"empty": None}])
def test_the_nulls_of_an_applied_template_are_as_absent_as_they_will_be(fleet, annotations):
    def applied(kind, spec, **metadata):
        obj = manifest(
            kind, "nulls", fleet.work, metadata={"annotations": annotations, **metadata}, spec=spec
        )
        return fleet["edge1"].client.apply(obj, manager="test", dry_run=True)[0]

    assert applied(RACK, {"units": 2, "colour": None}, labels={"paint": "red"})["spec"]["colour"] == "red"
    assert applied(WIDGET, {"size": 1}, labels=None)["metadata"]["annotations"]["example.com/made-in"]


def test_a_typed_mutation_changes_only_what_it_has_set(fleet):
    rack = fleet.create(
        "edge1", RACK, "red", dry_run=True, metadata={"labels": {"paint": "red"}}, spec={"units": 2}
    )
    assert rack.body["spec"] == {"units": 2, "colour": "red"}
    assert "status" not in rack.body


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("obj['data'].update(more='x')", "changed request.object and returned None"),
        ("{'data': {}}", "returns the whole object"),
        ("[{'op': 'remove', 'path': '/data'}]", "returned a list"),
        ("obj | {'data': {'a': {1}}}", "cannot be sent as JSON"),
    ],
)
def test_a_mutation_that_cannot_be_meant_fails(fleet, code, error):
    assert "it failed with UsageError" in fleet.run_code(code, label="edit").message
    assert error in fleet.role.output()


def test_a_mutation_of_a_field_that_the_server_would_drop_fails(fleet):
    def merged(kind, spec, change):
        marks = {"labels": {"merge": "yes"}, "annotations": {"merge": json.dumps(change)}}
        return fleet.create("edge1", kind, "merged", dry_run=True, metadata=marks, spec=spec)

    main = {"name": "main", "image": "example.com/app"}
    pod = {"containers": [main]}
    eventually(lambda: "FieldsDropped" in merged(RACK, {}, {"spec": {"color": "red"}}).message)
    eventually(
        lambda: "FieldsDropped" in merged(POD, pod, {"spec": {"containers": [main | {"envs": []}]}}).message
    )
    assert "FieldsDropped" in merged(RACK, {}, {"metadata": {"label": {"a": "b"}}}).message
    assert "a mutation sets spec.containers[].envs, which the schema lacks" in fleet.role.output()

    notes = {"any": [{"thing": 1}]}
    assert (
        merged(RACK, {}, {"spec": {"notes": notes}, "metadata": {"labels": {"a": "b"}}}).body["spec"]["notes"]
        == notes
    )
    limited = main | {"resources": {"limits": {"cpu": "1"}}, "livenessProbe": {"tcpSocket": {"port": 80}}}
    spec = {"containers": [limited], "nodeSelector": {"a": "b"}, "volumes": [{"name": "v", "emptyDir": {}}]}
    assert merged(POD, pod, {"spec": spec}).body["spec"]["nodeSelector"] == {"a": "b"}


def test_a_mutation_can_remove_and_leave_alone(fleet):
    assert fleet.run_code("obj | {'data': {'a/b~': 'c'}}", label="edit").code == 422, "the key has arrived"
    assert fleet.run_code("obj | {'data': {'a': 'c'}}", label="edit").body["data"] == {"a": "c"}
    assert fleet.run_code("None", label="edit").body["data"] == {"code": "None"}


@pytest.mark.parametrize("code", ["{}['a secret of the fleet']", "exit()", "False"])
def test_a_handler_that_fails_gets_its_policy_and_tells_only_the_log_why(fleet, code):
    strict, lenient = fleet.run_code(code), fleet.run_code(code, label="try")
    assert strict.code == 500
    assert strict.message.startswith("handler act gave no verdict: it failed with")
    assert lenient.ok
    assert lenient.warnings[0].startswith("handler lenient was skipped: it failed with")
    assert "secret" not in strict.message + lenient.warnings[0]
    assert "a secret of the fleet" in fleet.role.output()


def test_a_handler_that_never_ends_is_given_up_and_stopped(fleet):
    assert fleet.run_code("spin()", label="try").warnings == [
        "handler lenient was skipped: it took over 0.5 s"
    ]
    assert fleet.run_code("hang", label="await").message == "handler wait gave no verdict: it took over 0.5 s"
    eventually(lambda: (fleet.folder / "interrupted").exists() and (fleet.folder / "cancelled").exists())


def test_a_handler_whose_threads_all_hang_holds_up_no_other(fleet):
    with ThreadPoolExecutor(lanes.WIDTH + 2) as pool:
        answers = list(pool.map(lambda _: fleet.run_code("hang()", label="try"), range(lanes.WIDTH + 2)))
    try:
        assert all("took over" in answer.warnings[0] for answer in answers)
        assert fleet.run_code("deny('still here')").message == "still here"
    finally:
        (fleet.folder / "release").touch()


def test_an_async_handler_gathers_reads_of_two_clusters(fleet):
    assert fleet.create("mgmt", CONFIG_MAP, "a").ok
    eventually(lambda: fleet.run_code("", label="await").message == "False True")


def test_a_forgotten_await_is_a_failure_and_no_verdict(fleet):
    assert "it failed with UsageError" in fleet.run_code("forget", label="await").message
    assert "ctx.get was called but not awaited" in fleet.role.output()


@pytest.mark.parametrize(
    "call",
    [
        "ctx.create(OTHER)",
        "ctx.apply(OTHER)",
        "ctx.home.dry_run(OTHER)",
        "ctx.apply_all([OTHER], owner=STORED)",
        "ctx.patch(STORED, {'data': {'a': 'b'}})",
        "ctx.patch_status(STORED, {'a': 'b'})",
        "ctx.delete(STORED)",
        "ctx.event(STORED, 'Seen', 'it')",
        "ctx.exec(STORED | {'kind': 'Pod'}, ['true'])",
        "ctx.kubeconfig().__enter__()",
    ],
)
def test_a_handler_cannot_write(fleet, call):
    other = manifest(CONFIG_MAP, "other", fleet.work)
    stored = manifest(CONFIG_MAP, "other", fleet.work, metadata={"uid": "1", "resourceVersion": "1"})
    code = call.replace("OTHER", repr(other)).replace("STORED", repr(stored))
    assert "ctx only reads" in fleet.run_code(f"deny(error_of(lambda: {code}))").message


def test_a_handler_reads_what_it_has_declared_and_the_shared_caches(fleet):
    assert (
        "handler act has not declared Rack"
        in fleet.run_code("deny(error_of(lambda: ctx.list(Rack)))").message
    )
    assert fleet.run_code("deny([one.name for one in ctx.clusters()])").message == "['edge1', 'mgmt']"
    assert fleet.run_code("deny(topology(ctx, 'none'), ctx.has(CONFIG_MAP))").message == "None True"
    assert (
        "ClusterGone" in fleet.run_code("deny(error_of(lambda: ctx.cluster('x').list(CONFIG_MAP)))").message
    )


def test_no_value_of_a_secret_reaches_a_message_the_log_or_redis(fleet):
    data = {"stringData": {"password": PASSWORD}}
    answers = [
        fleet.create("edge1", SECRET, "asked", metadata={"labels": {"leak": way}}, **data)
        for way in ("denial", "error")
    ]
    assert (answers[0].message, answers[0].warnings) == ("[redacted]", ["[redacted] is weak"])
    assert fleet.create("mgmt", SECRET, "read", **data).ok
    code = (
        "deny('found', [plain(one) for one in [ctx.home.get(SECRET, 'read'), *ctx.home.list(SECRET)] if one])"
    )
    eventually(lambda: fleet.run_code(code).message == "found ['[redacted]', '[redacted]']")

    everything = str(answers) + fleet.role.output() + fleet.redis_dump()
    assert "KeyError: '[redacted]'" in everything
    token = fleet.url("edge1").rpartition("/")[2]
    for secret in PASSWORD, base64.b64encode(PASSWORD.encode()).decode(), "PRIVATE KEY", token:
        assert secret not in everything


def test_a_stranger_learns_nothing(fleet):
    review, url = review_of(manifest(WIDGET, "w", fleet.work, spec={"size": 49})), fleet.url("edge1")
    assert "48 at most" in json.loads(post(url, review)[1])["response"]["status"]["message"]

    start, _, token = url.rpartition("/")
    wrong = [
        f"{start}/{'0' * len(token)}",
        f"{start}/",
        url.replace("/edge1/", "/mgmt/"),
        url.replace("/edge1/", "/nowhere/"),
        f"https://127.0.0.1:{fleet.port}/",
    ]
    assert {post(one, review) for one in wrong} | {post(url, b"", "GET")} == {(404, b"Not Found\n")}


def test_a_body_is_bounded_and_must_be_a_review(fleet):
    url = fleet.url("edge1")
    assert post(url, b" " * (server.LARGEST_BODY + 1))[0] == 413
    assert {post(url, body)[0] for body in (b"", b"[]", b'{"request": {"object": 1}}', b"[" * 100_000)} == {
        400
    }
    large = fleet.create(
        "edge1", CONFIG_MAP, "large", metadata={"labels": {"act": "yes"}}, data={"text": "<" * 500_000}
    )
    assert fleet.send("edge1", "PATCH", large.body, {"data": {"more": "<" * 500_000}}).ok


def test_a_handler_of_other_code_is_stood_in_for(fleet):
    url = fleet.url("edge1").replace("/check.widget/", "/renamed.widget/")
    verdicts = [
        post(url, review_of(manifest(WIDGET, "w", fleet.work, spec={"size": size}))) for size in (48, 49)
    ]
    assert [json.loads(body)["response"]["allowed"] for _, body in verdicts] == [True, False]
