"""Runs that get a 503 with Retry-After, and watchers whose lists expire, through a proxy."""

import pytest
from support.api import CONFIG_MAP, WIDGET, manifest
from support.installation import eventually
from support.kube import fault_proxy as faults
from support.kube.fault_proxy import ALWAYS
from support.kube.mock import status

from wireloom import App, Key, Kind
from wireloom.kube import stream
from wireloom.store.work_items import WorkItem

CREATE = "^POST .*/namespaces/test-.*/configmaps"


def unavailable(seconds):
    return status(503, "ServiceUnavailable", {"Retry-After": str(seconds)})


@pytest.fixture
def start(installation, start_rig, proxy):
    """An operator that creates a ConfigMap for each Widget."""
    app, kind = App(), Kind(WIDGET.api_version, WIDGET.kind, namespaces=[installation.namespace])

    @app.controller(kind, writes=[CONFIG_MAP])
    def c(ctx, key):
        if ctx.get(kind, key):
            ctx.create(manifest(CONFIG_MAP, key.name, key.namespace))

    def start():
        proxy.register(installation)
        rig = start_rig(app)
        installation.wait_ready("edge1")
        return rig

    return start


def item(api, name):
    return WorkItem("c", Key(api.server.name, api.namespace, name))


def test_a_run_waits_out_a_503(start, proxy, edge):
    edge.widget("a")
    rig = start()
    proxy.spoil(CREATE, unavailable(1))
    assert rig.run(item(edge, "a")).last_failure is None
    refused, repeated = proxy.requests(CREATE)
    assert repeated.at - refused.at >= 1
    assert edge.get(CONFIG_MAP, "a")


def test_a_long_pause_parks_only_its_key_and_endless_503s_fail_it(start, proxy, edge):
    for name in "abc":
        edge.widget(name)
    rig = start()
    proxy.spoil(CREATE, unavailable(600))
    parked = rig.run(item(edge, "a"))
    assert (parked.last_failure.state, parked.last_failure.failures, round(parked.after)) == (
        "parked",
        0,
        600,
    )
    assert rig.run(item(edge, "b")).last_failure is None

    rule = proxy.spoil(CREATE, unavailable(0), ALWAYS)
    failed = rig.run(item(edge, "c"))
    assert (failed.last_failure.state, failed.suspect, rule.hits) == ("failing", True, 11)


@pytest.mark.parametrize("retry_after", ["0", "600"])
def test_a_write_that_got_a_5xx_stays_in_doubt_however_its_retry_ends(start, proxy, edge, retry_after):
    def land_and_time_out(handler):
        response, upstream = handler.ask_server()
        response.read()
        upstream.close()
        status(504, "Timeout", {"Retry-After": retry_after})(handler)

    edge.widget("a")
    rig = start()
    proxy.spoil(CREATE, land_and_time_out)
    outcome = rig.run(item(edge, "a"))
    assert outcome.last_failure.state == ("failing" if retry_after == "0" else "parked")
    assert outcome.suspect


def test_a_list_whose_token_keeps_expiring_is_finished_and_keeps_nothing_that_went_meanwhile(
    start, installation, proxy, edge, monkeypatch
):
    monkeypatch.setattr(stream, "PAGE_SIZE", 2)
    for name in "abcde":
        edge.widget(name)

    def expire(handler):
        if edge.get(WIDGET, "a"):  # It was on the first page.
            edge.delete(WIDGET, "a")
        status(410, "Expired")(handler)

    proxy.spoil(r"/widgets\?.*continue=", expire, ALWAYS)
    proxy.spoil(r"/widgets\?.*watch=true", faults.drop_lines, ALWAYS)
    start()
    caches = installation.store.caches
    [state] = eventually(lambda: [one for one in caches.states("edge1") if one.kind.endswith("/Widget")])
    assert state.status == "synced"
    assert sorted(obj["metadata"]["name"] for obj in caches.objects("edge1", state.cache)) == list("bcde")
