"""Finding and explaining keys in a browser, beside real workers."""

import re
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.api import CONFIG_MAP, SECRET, WIDGET
from support.browser import MARKUP, fact, logged_in, refresh, row, search
from support.flower_site import Flower
from support.installation import Installation, eventually
from support.system.programs import needs

from wireloom.local.ports import free_port
from wireloom.store.inspect.queue_scan import scan_queue
from wireloom.store.inspect.run_history import RunHistory
from wireloom.store.work_items import WorkItem

pytestmark = needs("chromium")

PASSWORD = "correct-horse-battery"
LONG_ERROR = f"{MARKUP} no rack has room: {'https://racks.example/' + 'r12/' * 60} is the last"


@pytest.fixture(scope="module")
def site(servers_with_crds, redis_server, tmp_path_factory):
    with Installation(servers_with_crds, redis_server.url, tmp_path_factory.mktemp("keys")) as site:
        site.flower, edge = Flower(site), site["edge1"]
        site.register("edge1", labels={"region": "eu"})
        closed = site.servers["edge2"].kubeconfig_for("admin")
        closed = closed.replace(site.servers["edge2"].url, f"https://127.0.0.1:{free_port()}")
        site["mgmt"].create(SECRET, "osaka-kubeconfig", stringData={"value": closed})
        site.start_all(Path(__file__).with_name("shop.py"), concurrency=1)
        site.flower.wait_for_a_worker()
        site.wait_ready("mgmt", "edge1")
        edge.create(SECRET, "login", stringData={"password": PASSWORD})
        for name in "widget-01", "widget-010", "parked", "indiscreet":
            edge.widget(name)
        edge.widget("broken", annotations={"error": LONG_ERROR})
        eventually(lambda: len(queue(site).failures) == 3 and edge.get(CONFIG_MAP, "widget-010"))
        yield site


@pytest.fixture(scope="module")
def shared_page(browser, site):
    """A new context for each test would fetch and compile Flower's scripts again."""
    with logged_in(browser, site.flower) as page:
        yield page


@pytest.fixture
def page(shared_page):
    size = shared_page.viewport_size
    yield shared_page
    shared_page.evaluate("localStorage.clear()")  # It has the theme, and the last search of tasks.
    shared_page.goto("about:blank")
    shared_page.set_viewport_size(size)


def queue(site):
    return scan_queue(site.store.connection)


def key(site, name):
    return f"edge1/{site.namespace}/{name}"


@contextmanager
def paused_with(site, names):
    """The Widgets are made while `widget` is paused, so they wait, and then run in a few batches."""

    def waiting():
        return queue(site).loads.of_controller["widget"].keys["waiting"]

    assert site.cli("pause", "--controller", "widget").returncode == 0
    eventually(lambda: not waiting() and not queue(site).running)
    for name in names:
        site["edge1"].widget(name)
    eventually(lambda: waiting() == len(names))
    try:
        yield
    finally:
        assert site.cli("resume", "--controller", "widget").returncode == 0
        eventually(lambda: not waiting())


def test_the_first_screen_shows_the_unwell_cluster_the_pause_and_the_backlog(site, page):
    with paused_with(site, ["first-1", "first-2"]):
        page.goto("/")
        expect(page.locator("#notices")).to_contain_text("Controller widget is paused")
        expect(page.locator("#notices")).to_contain_text(re.compile("Cluster osaka is not ready: .*refused"))
        figures = " ".join(page.inner_text("#figures").split())
        assert re.match(r"Clusters ready 2 of 3 Keys waiting 2 up to \d+s Keys failing 2 ", figures)
        expect(page.locator("#clusters tbody tr").first).to_contain_text(re.compile("osaka\\s+unready"))
        expect(row(page, "#controllers", "widget")).to_contain_text("paused")
        expect(row(page, "#controllers", "audit")).not_to_contain_text("paused")
        expect(row(page, "#keys", key(site, "parked"))).to_contain_text("does not serve Policy")
        expect(row(page, "#keys", key(site, "broken"))).to_contain_text(f"ValueError: {LONG_ERROR}")


def test_each_controller_has_charts_of_its_runs_failures_and_backlog(site, page):
    page.goto("/")
    widget, audit = row(page, "#controllers", "widget"), row(page, "#controllers", "audit")
    with paused_with(site, ["chart-1", "chart-2", "chart-3"]):
        eventually(lambda: page.reload() and re.search(r"backlog of up to [3-9]", widget.inner_text()))
    expect(audit).to_contain_text(re.compile(r"[1-9]\d* runs in \w+, 0 failed"))
    expect(widget).to_contain_text(re.compile(r", [1-9]\d* failed"))
    assert [bool(one.locator(".failures").get_attribute("d")) for one in (widget, audit)] == [True, False]
    assert all(widget.locator(f".{bars}").bounding_box()["height"] > 10 for bars in ("runs", "backlog"))


def test_a_key_at_rest_is_found_with_what_woke_it_and_what_it_wrote(site, page):
    blue = key(site, "widget-01")
    site["edge1"].patch(WIDGET, "widget-01", {"spec": {"size": 2}})
    eventually(lambda: site["edge1"].get(CONFIG_MAP, "widget-01")["data"] == {"size": "2"})
    eventually(lambda: len(site.flower.finished_tasks(f"name:reconcile.widget {blue}")) >= 2)
    page.goto("/")
    found = page.locator(f'#keys tr[data-id="widget:{blue}"]')
    for text in blue, "widget-01", " WIDGET-01 ", "Edge1 widget-01":
        search(page, text)
        expect(page.locator("#keys .name")).to_have_text([blue] * 2 + [f"{blue}0"] * 2)
        expect(found).to_contain_text(re.compile(f"Woken by a change to (Widget|ConfigMap) {blue}"))
        expect(found).to_contain_text(f"Wrote ConfigMap {blue}")
    found.get_by_title("Last task").click()
    expect(row(page, "#keys", blue)).to_contain_text("reconciled")
    page.get_by_role("link", name=blue, exact=True).click()
    expect(fact(page, "Wrote")).to_contain_text(f"ConfigMap {blue}")


@pytest.mark.parametrize(
    ("text", "names", "clusters"),
    [
        ("FAILING", ["broken", "indiscreet"], []),
        ("permissionerror", ["indiscreet"], []),
        ("fail has ROOM", ["broken"], []),
        ("state:failing “indiscreet”", ["indiscreet"], []),
        ("failing Region=EU PermissionError:", ["indiscreet"], []),
        ("region=eu room", ["broken"], []),
        ("Unready", [], ["osaka"]),
        ("not ready", [], ["osaka"]),
        ("connection refused", [], ["osaka"]),
    ],
)
def test_the_filter_matches_a_state_or_an_error_in_any_case(site, page, text, names, clusters):
    page.goto("/")
    search(page, text)
    expect(page.locator("#keys .name")).to_have_text([key(site, name) for name in names])
    expect(page.locator("#clusters .name")).to_have_text(clusters)


def test_the_waiting_keys_are_those_of_queue_list_on_every_page(site, page):
    with paused_with(site, [f"many-{number:02}" for number in range(40)]):
        listed = [one["key"] for one in site.cli_json("queue", "list", "--state", "waiting")]
        assert len(listed) == 40
        page.goto("/")
        page.get_by_role("link", name="Keys waiting").click()
        expect(page.locator("#keys .name")).to_have_text(listed)
        expect(page.locator("#keys tbody tr").first).to_contain_text(re.compile("paused.*once resumed", re.S))
        page.get_by_role("link", name=listed[0]).click()
        expect(fact(page, "Next run")).to_have_text("once resumed")
        assert "once resumed" in site.cli("queue", "list", "--state", "waiting").stdout

        page.get_by_role("link", name="Broker").click()
        expect(row(page, "#queues", "widget")).to_contain_text("paused")
        expect(page.locator("#queues .name a")).to_have_text(["audit", "tidy", "widget"])
        row(page, "#queues", "widget").get_by_role("link", name="40").click()
        expect(page.locator("#keys .name")).to_have_text(listed)
        assert site.flower.ask("/api/queues/length").json()["active_queues"] == [
            {"name": "audit", "messages": 0, "consumers": 1, "paused": False},
            {"name": "tidy", "messages": 0, "consumers": 1, "paused": False},
            {"name": "widget", "messages": 40, "consumers": 1, "paused": True},
        ]


@pytest.fixture(scope="module")
def mixed_batch(site):
    """Keys qa-1 to qa-30, of which qa-10 to qa-19 fail. Gives one that succeeded in a task that failed."""

    def tasks(text):
        return site.flower.finished_tasks(f"name:reconcile.widget {text}")

    def found_or_run_again():
        """A slow machine makes small batches."""
        failed = {task["uuid"] for task in tasks("state:FAILURE")}
        for one in (key(site, name) for name in names[:9] + names[19:]):
            if shared := failed.intersection(task["uuid"] for task in tasks(one)):
                return one, min(shared)
        site.store.queue.wake(
            [WorkItem.parse(f"widget:{key(site, one)}") for one in names], "fresh", cause="test"
        )
        return None

    names = [f"qa-{number}" for number in range(1, 31)]
    with paused_with(site, names):
        pass
    eventually(lambda: all(tasks(key(site, name)) for name in names))
    return eventually(found_or_run_again, "keys to share a batch")


def test_all_tasks_of_a_key_are_its_own_runs(site, page, mixed_batch):
    page.goto(f"/fleet/why?key={key(site, 'qa-1')}&controller=widget")
    page.get_by_role("link", name="All tasks").click()
    rows = page.locator("#tasks-table tbody tr")
    own_run = f"reconcile.widget{key(site, 'qa-1')}SUCCESS1 reconciled"
    expect(rows.first).to_contain_text(own_run)
    expect(rows.filter(has_not_text=own_run)).to_have_count(0)


def test_a_key_is_shown_as_reconciled_although_another_of_its_batch_failed(site, page, mixed_batch):
    fine, task = mixed_batch
    page.goto("/tasks")
    page.get_by_label("Search tasks").fill(f"reconcile.widget {fine}")
    link = page.locator(f'a[href="/task/{task}"]')
    expect(page.locator("#tasks-table tr", has=link)).to_contain_text(f"{fine}SUCCESS1 reconciled")
    link.click()
    expect(fact(page, "State")).to_have_text("FAILURE")
    expect(row(page, "#keys", fine)).to_contain_text("reconciled")
    expect(page.locator("#keys tr", has_text="terminal").first).to_contain_text(
        re.compile(r"rack 1\d is full")
    )

    for number in 10, 19:  # Only the first key of a batch to meet a bug has a traceback of its own.
        page.goto(f"/fleet/why?key={key(site, f'qa-{number}')}&controller=widget")
        expect(fact(page, "State")).to_have_text("terminal")
        expect(fact(page, "Traceback")).to_contain_text("raise TerminalError(")


def test_a_failed_task_has_the_error_in_its_row_and_the_operators_traceback(site, page):
    page.goto("/tasks")
    page.get_by_label("Search tasks").fill("state:FAILURE permissionERROR")
    first = page.locator("#tasks-table tbody tr").first
    expect(page.locator("#tasks-table tbody tr", has_text="SUCCESS")).to_have_count(0)
    expect(first).to_contain_text("PermissionError: the rack refuses [redacted]")
    first.locator('a[href^="/task/"]').click()
    lines = row(page, "#keys", key(site, "indiscreet")).locator("pre").inner_text().splitlines()
    frames = [re.sub(r'.*/|", line \d+,', "", line) for line in lines if line.startswith("  File")]
    assert frames == ["shop.py in widget", "shop.py in log_in"]
    assert lines[-1] == "PermissionError: the rack refuses [redacted]"
    assert PASSWORD not in page.content() + site.flower.ask("/api/tasks").data.decode()


def test_the_search_of_tasks_takes_a_pasted_error_and_outlasts_the_back_button(site, page):
    page.goto("/tasks?name=reconcile.audit")
    box, rows = page.get_by_label("Search tasks"), page.locator("#tasks-table tbody tr")
    box.fill(key(site, "widget-0"))
    expect(page.locator("#task-search-error")).to_contain_text("put args: before it")
    expect(rows).to_have_text("No tasks match your search.")
    box.fill("no rack has room: https://racks.example/r12")
    expect(rows.first).to_contain_text(key(site, "broken"))
    rows.first.locator('a[href^="/task/"]').click()
    expect(fact(page, "State")).to_have_text("FAILURE")
    page.go_back()
    expect(box).to_have_value("no rack has room: https://racks.example/r12")


def test_a_key_that_redis_does_not_know_is_still_explained(site, page):
    page.goto("/fleet/why?key=osaka/default/new")
    expect(page.locator("#problem")).to_contain_text("Cluster osaka is not ready")
    expect(page.locator("#notices")).to_contain_text("Cluster osaka is not ready")

    site["edge1"].widget("brief", labels={"tidy": "yes"})
    eventually(lambda: len(site["edge1"].get(WIDGET, "brief")["metadata"].get("finalizers", ())) == 1)
    site["edge1"].delete(WIDGET, "brief")
    page.goto(f"/fleet/why?key={key(site, 'brief')}&controller=tidy")
    eventually(lambda: page.reload() and page.locator(".state.gone").count())
    expect(page.locator("main")).to_contain_text("Its object is gone")
    page.get_by_role("link", name="All tasks").click()
    expect(page.locator("#tasks-table tbody tr").first).to_contain_text(key(site, "brief"))


def test_a_looping_key_comes_first_and_a_deleted_one_says_that_it_is_gone(site, page):
    site["edge1"].widget("hasty")
    eventually(RunHistory(site.store.connection).loops)
    page.goto("/")
    expect(page.locator("#keys tbody tr").first).to_contain_text(
        re.compile("hasty.*looping.*waking itself", re.S)
    )

    with paused_with(site, []):  # so that no run has seen the deletion
        site["edge1"].delete(WIDGET, "widget-010")
        page.goto(f"/fleet/why?key={key(site, 'widget-010')}&controller=widget")
        eventually(lambda: page.reload() and fact(page, "Object").count())
        expect(fact(page, "Object")).to_contain_text("gone")
        assert "gone: it has been deleted" in site.cli("why", key(site, "widget-010")).stdout
        site["edge1"].delete(WIDGET, "hasty")
    eventually(
        lambda: page.goto("/fleet?q=gone+widget-010") and page.locator("#keys .state.gone").count() == 2
    )


@pytest.mark.parametrize(
    "path", ["/", "/workers", "/broker", "/fleet/keys?state=troubled", "/fleet/clusters"]
)
def test_a_refresh_keeps_the_focus_and_half_a_filter(page, path):
    page.goto(path)
    box = page.locator("[name=q]")
    box.press_sequentially("edge1/def")
    refresh(page)
    page.keyboard.type("ault")
    expect(box).to_have_value("edge1/default")

    link = page.locator("table a").first.element_handle()
    link.focus()
    refresh(page)
    assert link.evaluate("link => link === document.activeElement")
    expect(box).to_have_value("edge1/default")


def test_a_refresh_brings_new_rows_and_the_focus_stays_with_its_own(site, page):
    page.goto("/")
    link = page.get_by_role("link", name=key(site, "parked"), exact=True)
    link.focus()
    site["edge1"].widget("broken-too", annotations={"error": "new"})
    eventually(lambda: f"widget:{key(site, 'broken-too')}" in queue(site).failures)
    refresh(page)
    expect(row(page, "#keys", key(site, "broken-too"))).to_contain_text("ValueError: new")
    expect(link).to_be_focused()
    site["edge1"].delete(WIDGET, "broken-too")
    eventually(lambda: f"widget:{key(site, 'broken-too')}" not in queue(site).failures)


CUT_OFF = """[...document.querySelectorAll('main *')].filter((element) => {
    const mayBeCut = element.closest('input, .visually-hidden, .task-state-filters, .worker-name-link');
    const isClipped = element.scrollWidth > element.clientWidth + 1 && element.clientWidth > 0;
    const isOutside = element.getBoundingClientRect().right > 391;
    return element.checkVisibility() && !mayBeCut && (isOutside || isClipped);
}).map((element) => element.outerHTML.slice(0, 80))"""


def test_each_cause_can_be_read_in_a_window_390_px_wide(site, page):
    broken = key(site, "broken")
    [task, *_] = site.flower.finished_tasks(f"{broken} state:FAILURE")
    page.set_viewport_size({"width": 390, "height": 800})
    causes = {
        "/": LONG_ERROR,
        "/fleet/keys": LONG_ERROR,
        "/fleet/clusters": "connection refused",
        f"/fleet/why?key={broken}": LONG_ERROR,
        f"/task/{task['uuid']}": LONG_ERROR,
        f"/tasks?name=reconcile.widget%20{broken}": LONG_ERROR,
        "/workers": "ready",
        f"/worker/{task['worker']}": "Redis at",
        "/broker": "widget",
    }
    for path, cause in causes.items():
        page.goto(path)
        expect(page.locator("main")).to_contain_text(cause, use_inner_text=True)
        assert not (cut := page.evaluate(CUT_OFF)), (path, str(cut))


def test_every_page_has_the_whole_menu_and_follows_flowers_theme(page):
    def background():
        return page.evaluate("getComputedStyle(document.querySelector('.rows')).backgroundColor")

    page.goto("/fleet")
    assert background() == "rgb(255, 255, 255)"
    for tab in "Keys", "Clusters", "Workers", "Broker", "Fleet", "Tasks":
        page.get_by_role("navigation", name="Primary").get_by_role("link", name=tab).click()
        expect(page.locator("[aria-current=page]")).to_have_text(tab)
    page.locator("#theme-toggle").click()
    page.get_by_role("button", name="Dark").click()
    page.goto("/fleet")
    assert background() == "rgb(27, 34, 25)"
