"""What the doctor, `status` and the metrics say of the webhook, from before its start until after its end."""

from contextlib import suppress

import pytest
from support.installation import eventually

from wireloom import WireloomError
from wireloom.installation.webhooks.configurations import KINDS, configuration_name
from wireloom.local import free_port
from wireloom.observability.metrics import Exporter

GATE = """
from wireloom import App, Kind

app = App()
here = Kind("v1", "ConfigMap", namespaces=["{namespace}-unused"])
app.validate(here, name="{name}")(lambda ctx, request: None)
"""


@pytest.fixture
def gate(installation):
    def gate(name="gate"):
        path = installation.folder / f"{name}.py"
        path.write_text(GATE.format(namespace=installation.namespace, name=name))
        return path

    yield gate
    for process in installation.processes:
        process.kill()
    for cluster in "mgmt", "edge1":
        with suppress(WireloomError):
            installation[cluster].delete(KINDS["validate"], configuration_name(installation.name))


def test_a_webhook_that_is_missing_then_runs_and_then_has_gone(installation, doctor, gate):
    app, url, store = gate(), f"https://127.0.0.1:{free_port()}", installation.store
    metrics = Exporter(installation.settings())
    assert doctor(app)["mgmt admission"].startswith("warning: It does not call these handlers")
    assert doctor(app, webhook_url=url)["mgmt admission"].startswith("ok:")

    installation.register("edge1")
    theirs = {
        "name": "theirs.example.com",
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": f"https://127.0.0.1:{free_port()}"},
        "sideEffects": "None",
    }
    installation["edge1"].create(KINDS["validate"], configuration_name(installation.name), webhooks=[theirs])
    installation.wait_alive(watcher := installation.start("watcher", app))
    missing = doctor(app)["mgmt admission"]
    assert missing.startswith("fault: It does not call these handlers, since no webhook runs. gate, of")
    assert "webhook" not in installation.cli("status").stderr
    assert 'role="webhook"' not in metrics()  # A zero would fire the alert for a missing role.

    webhook = installation.start("webhook", app, webhook_url=url)
    eventually(lambda: any(one.registered and one.problems for one in store.webhook_replicas.alive()))
    report = doctor(app)
    assert report["mgmt admission"] == "ok: Handlers that it calls: 1."
    assert report["edge1 admission"].startswith("fault: The webhook cannot register")
    assert "--take-over" in report["edge1 admission"]
    assert report.texts("edge1 processes") == []
    assert "Give every APP to the webhook" in doctor(app, gate("later"))["mgmt admission"]
    rows = installation.cli_json("status")
    [replica] = (one for one in rows if one.get("role") == "webhook")
    assert (replica["pid"], replica["clusters"]) == (webhook.pid, 1)
    assert replica.keys() == next(one for one in rows if one.get("role") == "watcher").keys()
    assert [one["cluster"] for one in rows if one.get("reason") == "webhook-registration"] == ["edge1"]
    table = installation.cli("status")
    assert replica["id"] in table.stdout
    assert "Cluster edge1 may not call the admission handlers" in table.stderr
    counted = [line for line in metrics().splitlines() if "webhook" in line and line[0] != "#"]
    assert [float(line.split()[-1]) for line in counted] == [1, 1]

    watcher.stop()
    elsewhere = installation.servers["edge2"].kubeconfig
    assert (
        "a webhook of the old home" in installation.cli("cluster", "move-home", kubeconfig=elsewhere).stderr
    )

    webhook.stop()
    eventually(lambda: not store.webhook_replicas.alive())
    gone = doctor()["mgmt admission"]
    assert gone.startswith("fault: No replica of the webhook is alive, so it refuses writes of configmaps.")
    assert f"kubectl delete validatingwebhookconfiguration {installation.name}.wireloom.io" in gone
    assert doctor(app, redis="")["mgmt admission"].startswith("unchecked:")
