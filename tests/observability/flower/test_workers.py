"""The pages of workers in a browser, while a real one works and dies."""

import os
import re
import signal
from pathlib import Path

from playwright.sync_api import expect
from support.browser import fact, logged_in, refresh, row
from support.flower_site import Flower
from support.installation import eventually
from support.system.programs import needs

from wireloom.store.inspect.queue_scan import scan_queue

pytestmark = needs("chromium")


def test_a_workers_figures_are_current_and_its_tasks_end_with_it(browser, installation, tmp_path):
    def started():
        return flower.ask("/api/tasks", state="STARTED", taskname="reconcile.widget").json()

    def taken():
        return int(fact(page, "Tasks taken").inner_text())

    flower, home, slow = Flower(installation), installation["mgmt"], f"mgmt/{installation.namespace}/slow"
    *_, worker = installation.start_all(Path(__file__).with_name("shop.py"), concurrency=2)
    flower.wait_for_a_worker()
    [name] = flower.ask("/api/workers").json()
    with logged_in(browser, flower) as page:
        page.goto("/workers")
        page.get_by_role("link", name=name).click()
        before = taken()
        home.widget("slow")
        [task] = eventually(started)
        page.reload()
        assert taken() > before
        eventually(
            lambda: page.reload() and page.locator("#tasks").get_by_role("link", name=slow).count() == 1
        )
        address = installation.store.connection.address
        expect(fact(page, "Broker")).to_have_text(f"Redis at {address}")
        assert (
            flower.ask("/api/workers", workername=name).json()[name]["stats"]["broker"]["hostname"] == address
        )
        expect(page.locator("#content").locator("input, button")).to_have_count(0)
        page.screenshot(path=tmp_path / "worker.png")

        page.goto("/workers")
        active = row(page, "#workers", name).locator('[data-label="Active tasks"]')
        eventually(lambda: refresh(page) or active.inner_text() == "1")
        worker.kill()
        eventually(lambda: refresh(page) or "gone" in row(page, "#workers", name).inner_text())
        expect(active).to_have_text("0")
        expect(page.locator("#notices")).to_contain_text("No worker is running")
        page.screenshot(path=tmp_path / "workers.png")
        page.get_by_role("link", name=name).click()
        expect(fact(page, "State")).to_contain_text(re.compile(r"gone It has stopped.* last heard \d+s ago"))
        expect(page.locator("#tasks")).to_contain_text("None.")

        eventually(lambda: not started(), "the task to be given up")
        page.goto(f"/task/{task}")
        expect(fact(page, "State")).to_have_text("LOST")
        expect(row(page, "#keys", slow)).to_contain_text("its worker died")
    assert flower.ask("/api/workers").json() == {}
    assert [one["active"] for one in flower.ask("/workers", json="1").json()["data"]] == [0]
    gauges = re.findall(
        r"^flower_worker_(?:online|number_of)\S+ (.*)", flower.ask("/metrics").data.decode(), re.M
    )
    assert gauges == ["0.0", "0.0"]


def test_a_worker_that_is_stopping_keeps_its_task_until_that_ends(browser, installation):
    flower, slow = Flower(installation), f"mgmt/{installation.namespace}/slow"
    *_, worker = installation.start_all(Path(__file__).with_name("shop.py"), concurrency=2)
    eventually(lambda: flower.ask("/api/workers").json(), "Flower to ask the new worker by itself")
    installation["mgmt"].widget("slow")
    [task] = eventually(lambda: flower.ask("/api/tasks", state="STARTED", taskname="reconcile.widget").json())
    eventually(lambda: scan_queue(installation.store.connection).running == {f"widget:{slow}"})
    with logged_in(browser, flower) as page:
        os.kill(worker.pid, signal.SIGTERM)
        eventually(lambda: page.goto("/workers") and page.inner_text("#workers .state") == "stopping")
        expect(page.locator('[data-label="Active tasks"]')).to_have_text("1")
        (installation.folder / "go").touch()
        eventually(lambda: page.goto(f"/task/{task}") and fact(page, "State").inner_text() != "STARTED")
        expect(row(page, "#keys", slow)).to_contain_text("reconciled")
