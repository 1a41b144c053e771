"""The fleet's page in headless Chromium. Its screenshots are in each test's folder."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright
from support.api import ROOT
from support.flower_site import Flower
from support.installation import Installation, eventually
from support.store.bench import widget, widget_cache
from support.system.programs import needs

from wireloom import Key
from wireloom.store.inspect.reports import Reports
from wireloom.store.membership.heartbeats import Heartbeat
from wireloom.store.membership.registry import Health, Member, Rejection, SecretRef
from wireloom.store.work_items import WorkItem

MARKUP = '<img src="/planted" id="planted"> & <b>bold</b>'

pytestmark = needs("chromium")

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    with sync_playwright() as playwright:
        # No name resolves, so nothing but loopback can be reached.
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        with playwright.chromium.launch(executable_path=chromium, args=[rules]) as browser:
            yield browser


@contextmanager
def logged_in(browser, flower):
    """Also checks that the pages load nothing from elsewhere, and nothing that a text has planted."""
    user, _, password = flower.login.partition(":")
    login, asked = {"username": user, "password": password}, []
    with browser.new_context(base_url=flower.url, http_credentials=login) as context:
        context.on("request", lambda request: asked.append(request.url))
        yield context.new_page()
    assert [
        url for url in asked if not url.startswith(flower.url) or "planted" in url.partition("?")[0]
    ] == []


def test_a_failing_key_is_found_and_followed_to_flower(browser, installation, tmp_path):
    key = f"mgmt/{installation.namespace}/broken"
    flower = Flower(installation)
    installation.start_all(ROOT / "tests/apps/troubled.py", concurrency=1)
    eventually(lambda: flower.ask("/api/workers", status="true").json(), "Flower to hear the worker")
    installation["mgmt"].widget("fine")
    installation["mgmt"].widget("broken", annotations={"error": MARKUP})
    eventually(lambda: flower.finished_tasks(key) and Reports(installation.store.connection).last_failures())

    with logged_in(browser, flower) as page:
        page.goto("/")
        page.get_by_role("link", name="Fleet").click()
        expect(page.locator("#keys tr", has_text=key)).to_contain_text(f"ValueError: {MARKUP}")
        expect(page.locator("#keys")).not_to_contain_text("fine")
        expect(page.locator("#clusters tr", has_text="mgmt")).to_contain_text("ready")
        page.screenshot(path=tmp_path / "fleet.png")

        page.get_by_role("link", name=key).click()
        expect(page.locator("tr", has_text="Error")).to_contain_text(f"ValueError: {MARKUP}")
        page.screenshot(path=tmp_path / "why.png")

        page.get_by_role("link", name="Last task").click()
        eventually(lambda: page.reload().ok and "FAILURE" in page.inner_text("main"), "Flower to hear of it")
        for shown in ("reconcile.widget", key, MARKUP):
            expect(page.locator("main")).to_contain_text(shown)
        page.screenshot(path=tmp_path / "task.png")

        page.go_back()
        page.get_by_role("link", name="All tasks").click()
        expect(page.locator("#tasks-table")).to_contain_text(key)
        expect(page.locator("#tasks-table tbody tr", has_not_text=key)).to_have_count(0)
        page.screenshot(path=tmp_path / "tasks.png")


@pytest.fixture(scope="module")
def idle(servers_with_crds, redis_server, tmp_path_factory):
    """An installation that has only Flower."""
    with Installation(servers_with_crds, redis_server.url, tmp_path_factory.mktemp("idle")) as installation:
        yield installation.store, Flower(installation)


def register_by_hand(store, count):
    """As a watcher would. Each has a key waiting, and cluster 900 many. Cluster 700 is down."""
    watcher, cache = Heartbeat.here("watcher"), widget_cache("widget")
    names = [f"edge-{number:04}" for number in range(1, count)]
    store.registry.register_home("mgmt", "identity")
    store.heartbeats.beat(watcher)
    with store.connection.commands() as redis:  # so that it outlives its heartbeat
        redis.zadd(store.connection.keys.alive("watcher"), {watcher.id: 2**40})
    home = store.locks.exchange(watcher.id, take=["mgmt"]).locks["mgmt"]
    for name in names:
        store.registry.register(home, Member(name, SecretRef("wireloom", name, name, "1")))
    for name, lease in store.locks.exchange(watcher.id, take=names).locks.items():
        writer = store.caches.writer(lease, cache.id)
        writer.open("example.com/v1/Widget", origin=name)
        writer.begin_list(shape=cache.shape, provides=cache.provides, namespaced=True, rebuild=False)
        writer.add_page([cache.stored(name, widget("blue", 1))])
        writer.end_list("1", provides=cache.provides, origin=name)
        store.registry.report(lease, Health(error=MARKUP) if name == "edge-0700" else Health(ready=True))
    store.registry.mark_synced(home, [Rejection(MARKUP, "wireloom/odd", "that is no cluster's name")])
    store.queue.wake(
        (WorkItem("widget", Key("edge-0900", "ns", str(one))) for one in range(1234)), "backlog", cause="test"
    )


def test_no_clusters_and_then_a_thousand(browser, idle, tmp_path):
    store, flower = idle
    with logged_in(browser, flower) as page:
        page.goto("/fleet")
        expect(page.locator("#clusters")).to_contain_text("None yet")
        expect(page.locator(".notice").first).to_contain_text("No watcher is running")
        page.screenshot(path=tmp_path / "none.png")

        register_by_hand(store, 1000)
        page.reload()
        expect(page.locator("dl")).to_contain_text("999 of 1,001")
        assert page.locator("#clusters .name").all_inner_texts()[:3] == ["edge-0700", MARKUP, "edge-0900"]
        expect(page.locator("#clusters")).to_contain_text("976 more")
        expect(page.locator("#controllers tr", has_text="widget")).to_contain_text("2,234")
        page.screenshot(path=tmp_path / "thousand.png", full_page=True)

        for query, found in (("edge-0999", ["edge-0999"]), (MARKUP, [MARKUP])):
            page.get_by_label("Cluster or key").fill(query)
            with page.expect_navigation():
                page.get_by_role("button", name="Filter").click()
            assert page.locator("#clusters .name").all_inner_texts() == found
            expect(page.get_by_label("Cluster or key")).to_have_value(query)


def test_a_browser_without_the_login_sees_nothing(browser, idle):
    _, flower = idle
    with browser.new_context(http_credentials={"username": "wireloom", "password": "wrong"}) as context:
        assert context.new_page().goto(f"{flower.url}/fleet").status == 401


def test_a_bad_key_is_explained_as_text(idle):
    _, flower = idle
    answer = flower.ask("/fleet/why", key="<b>")
    assert answer.status == 400
    assert "&#x27;&lt;b&gt;&#x27; is not a key" in answer.data.decode()
