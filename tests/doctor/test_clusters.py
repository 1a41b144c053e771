"""The Secrets, and each cluster's reach and credentials, before the installation has started."""

import base64
import json
import re
import socket
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support.api import EXAMPLE
from support.fleet import Fleet, argo_data, kubeconfig, token_of
from support.kube.fault_proxy import ALWAYS
from support.proxy import Proxy

from wireloom import Kind


def jwt(expires):
    payload = base64.urlsafe_b64encode(json.dumps({"exp": expires}).encode()).rstrip(b"=").decode()
    return f"e30.{payload}.hunter2"


def client_certificate(days):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=operator")
    end = datetime.now(UTC) + timedelta(days=days, hours=1)
    made = x509.CertificateBuilder(name, name, key.public_key(), 1, end - timedelta(days=400), end)
    pem = serialization.Encoding.PEM
    parts = {
        "client-certificate-data": made.sign(key, hashes.SHA256()).public_bytes(pem),
        "client-key-data": key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        ),
    }
    return {field: base64.b64encode(value).decode() for field, value in parts.items()}


def test_each_broken_member_gets_one_finding_and_hides_no_other(installation, doctor, redis_server):
    fleet, edge1, edge2 = Fleet(installation), installation.servers["edge1"], installation.servers["edge2"]
    expired = client_certificate(-3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        members = {
            "edge1": kubeconfig(edge1),
            "edge2": kubeconfig(edge2, **client_certificate(10)),
            "twin": kubeconfig(edge1, "admin2"),
            "mgmt": kubeconfig(edge2),
            "garbled": "token: hunter2\n{",
            "plugin": kubeconfig(edge1, token="", exec={"command": "hunter2"}),
            "down": kubeconfig(edge1, port=closed.getsockname()[1]),
            "other-ca": kubeconfig(edge2, port=edge1.port),
            "revoked": kubeconfig(edge1, token="hunter2"),
            "old-token": kubeconfig(edge1, token=jwt(1_000_000_000)),
            "old-certificate": kubeconfig(edge1, token="", **expired),
            "nobody": kubeconfig(edge1, token=""),
        }
        for name, value in members.items():
            fleet.add(name, value)
        fleet.secret("keyless-kubeconfig", {"config": kubeconfig(edge1)})
        labels = {"argocd.argoproj.io/secret-type": "cluster"}
        fleet.secret("namesake", argo_data(edge2, "edge1"), labels=labels)
        report = doctor(EXAMPLE)

    faults = {
        "mgmt registration": "is the home cluster's name",
        "down reach": "connection refused. Its permissions and CRDs are not checked. Start the cluster",
        "edge1 registration": "edge1-kubeconfig also names cluster edge1. Rename or delete one.",
        "garbled registration": "garbled-kubeconfig is refused",
        "keyless registration": "no data key 'value'",
        "nobody credentials": "as anonymous",
        "old-certificate credentials": "The client certificate expired at",
        "old-token credentials": "The token expired at 2001-09-09",
        "other-ca tls": "its certificate is not trusted",
        "plugin registration": "--allow-exec",
        "revoked credentials": "does not accept the credentials",
    }
    assert report.having("fault") == list(faults)
    assert [place for place, text in faults.items() if text not in report[place]] == []
    assert report.having("warning") == ["edge2 credentials", "twin registration"]
    assert "client certificate expires in 10 days" in report["edge2 credentials"]
    assert "the same cluster as edge1" in report["twin registration"]
    assert {"edge1 permissions", "edge1 crds", "edge2 crds", "mgmt crds"} <= set(report.having("ok"))
    secrets = "hunter2", token_of(edge1), token_of(edge2), redis_server.password, *expired.values()
    assert [one for one in secrets if one in report.printed] == []


def test_a_token_that_ends_soon_is_a_warning_unless_it_is_renewed(installation, doctor):
    configs = {}
    for name in ("mgmt", "edge1"):
        api = installation[name]
        api.create(Kind("v1", "ServiceAccount"), "brief")
        path = f"/api/v1/namespaces/{api.namespace}/serviceaccounts/brief/token"
        configs[name] = json.loads(api.client.post(path, {"expirationSeconds": 3600}).body)["status"]["token"]
    Fleet(installation).add("edge1", kubeconfig(installation.servers["edge1"], token=configs["edge1"]))
    assert "warning: The token expires within two days" in doctor("-c", "edge1")["edge1 credentials"]

    (token := installation.folder / "token").write_text(configs["mgmt"])
    home = installation.folder / "home.yaml"
    home.write_text(kubeconfig(installation.servers["mgmt"], token="", tokenFile=str(token)))
    report = doctor(kubeconfig=home)
    assert report["mgmt credentials"].startswith("ok: ")
    assert report.having("fault") == ["mgmt permissions"]
    assert "the kubeconfig Secrets may not be listed" in report["members"]


def test_silent_members_are_waited_for_together(installation, doctor):
    server, timeout, count = installation.servers["edge1"], 4, 12
    installation.register("edge2")
    with ExitStack() as stack:
        (proxy := stack.enter_context(Proxy(server.port))).freeze()
        for number in range(count):
            Fleet(installation).add(f"silent-{number:02}", kubeconfig(server, port=proxy.port))
        began = time.monotonic()
        report = doctor(EXAMPLE, cluster_timeout=timeout)
    assert time.monotonic() - began < timeout * count / 2
    assert report.having("fault") == [f"silent-{number:02} reach" for number in range(count)]
    assert "timed out" in report["silent-00 reach"]
    assert "edge2 crds" in report.having("ok")


def test_a_member_that_stops_answering_is_one_fault(installation, doctor, proxy):
    proxy.register(installation)
    proxy.spoil("accessreviews", lambda handler: setattr(handler, "close_connection", True), ALWAYS)
    report = doctor(EXAMPLE)
    assert report.having("fault") == ["edge1 reach"]
    assert "permissions and CRDs are not checked" in report.texts("edge1 reach")[-1]


def test_a_home_that_cannot_be_used_leaves_redis_checked(installation, doctor):
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": str(installation.folder / "login")}
    (home := installation.folder / "home.yaml").write_text(
        kubeconfig(installation.servers["mgmt"], token="", exec=plugin)
    )
    cases = (home, "credentials", "cannot start"), (installation.folder / "none", "kubeconfig", "not exist")
    for path, check, cause in cases:
        report = doctor(EXAMPLE, kubeconfig=path)
        assert cause in report[f"mgmt {check}"]
        assert (report.having("fault"), report.having("unchecked")) == ([f"mgmt {check}"], ["members"])
        assert "redis" in report.having("ok")


def test_the_text_has_each_remedy_and_a_secret_cannot_steer_the_terminal(installation):
    Fleet(installation).secret("empty-kubeconfig", {"other": "text"})
    labels = {"argocd.argoproj.io/secret-type": "cluster"}
    Fleet(installation).secret("odd", {"name": "\x1b[2J$(id)\nok"}, labels=labels)
    done = installation.cli("doctor", EXAMPLE)
    assert done.returncode == 1
    assert re.search(r"^FAULT +empty: registration +The Secret .+\n +Remedy: Correct", done.stdout, re.M)
    assert done.stdout.endswith("\nFaults: 2. Warnings: 0. Unchecked: 0.\n")
    assert "\x1b" not in done.stdout
    assert "$(" not in done.stdout
