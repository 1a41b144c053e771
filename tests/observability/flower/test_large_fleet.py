"""Flower's pages over a Redis that is filled by hand, with no role running."""

from playwright.sync_api import expect
from support.browser import MARKUP, logged_in, search
from support.flower_site import Flower
from support.store.bench import widget, widget_cache
from support.system.programs import needs

from wireloom import Key
from wireloom.store.membership.heartbeats import Heartbeat
from wireloom.store.membership.registry import Health, Member, Rejection, SecretRef
from wireloom.store.work_items import WorkItem

pytestmark = needs("chromium")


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


def test_no_clusters_and_then_a_thousand(browser, installation, tmp_path):
    store, flower = installation.store, Flower(installation)
    with logged_in(browser, flower) as page:
        page.goto("/fleet")
        expect(page.locator("#clusters")).to_contain_text("None yet")
        expect(page.locator(".notice").first).to_contain_text("No watcher is running")
        page.screenshot(path=tmp_path / "none.png")

        register_by_hand(store, 1000)
        page.reload()
        expect(page.locator("#figures")).to_contain_text("999 of 1,001")
        assert page.locator("#clusters .name").all_inner_texts()[:3] == ["edge-0700", MARKUP, "edge-0900"]
        expect(page.locator("#controllers tr", has_text="widget")).to_contain_text("2,234")
        page.screenshot(path=tmp_path / "thousand.png", full_page=True)

        for query, found in (("EDGE-0999", ["edge-0999"]), (MARKUP, ["edge-0700", MARKUP])):
            search(page, query)
            expect(page.locator("#clusters .name")).to_have_text(found)
            expect(page.get_by_label("Cluster or key")).to_have_value(query)

        page.goto("/")
        page.locator("#clusters tr", has_text="edge-0900").get_by_role("link", name="1,235").click()
        names = sorted(f"edge-0900/ns/{name}" for name in [*range(1234), "blue"])
        expect(page.locator("#keys .name")).to_have_text(names[:100])
        page.get_by_role("link", name="Next").click()
        expect(page.locator("#keys .name")).to_have_text(names[100:200])
        page.goto(page.url.replace("start=100", "start=5000"))
        expect(page.locator("#keys .name")).to_have_text(names[1200:])

        page.goto("/")
        page.get_by_role("link", name="All 1,001 clusters").click()
        expect(page.locator(".footer")).to_contain_text("1 to 100 of 1,001")


def test_a_browser_is_let_in_only_with_the_right_password(browser, installation):
    flower = Flower(installation, basic_auth="ada:pässword")
    for password, status in ("pässword", 200), ("password", 401), ("päss", 401), ("合言葉", 401):
        with browser.new_context(http_credentials={"username": "ada", "password": password}) as context:
            assert context.new_page().goto(flower.url).status == status

    with logged_in(browser, flower) as page:
        page.goto("/logout")
        expect(page.locator("main")).to_contain_text("You are still logged in")
