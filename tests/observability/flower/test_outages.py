"""An open page, while Redis, a role, a cluster or Flower itself goes away."""

import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from support.api import SECRET
from support.browser import fact, logged_in, refresh, row
from support.flower_site import Flower
from support.installation import eventually
from support.proxy import Proxy
from support.system.programs import needs

from wireloom.local import RedisServer

pytestmark = needs("chromium")

APP = Path(__file__).with_name("shop.py")
PAGES = "/", "/fleet/keys", "/fleet/clusters", "/fleet/why?key=mgmt/a/b", "/workers", "/broker"


def shown(page, selector, text):
    eventually(lambda: refresh(page) or re.search(text, page.inner_text(selector)), f"{text} to be shown")


def test_a_dying_cluster_a_missing_role_and_a_restart_of_flower(browser, installation):
    flower, edge = Flower(installation, basic_auth="a:b"), installation.servers["edge1"]
    key = f"mgmt/{installation.namespace}/qa-10"
    _, scheduler, _ = installation.start_all(APP, concurrency=1)
    flower.wait_for_a_worker()
    installation["mgmt"].widget("qa-10")
    with logged_in(browser, flower) as page:
        page.goto("/")
        with Proxy(urlsplit(edge.url).port) as relay:
            config = edge.kubeconfig_for("admin").replace(edge.url, f"https://127.0.0.1:{relay.port}")
            installation["mgmt"].create(SECRET, "edge1-kubeconfig", stringData={"value": config})
            shown(page, "#figures", "2 of 2")
            expect(page.locator(".notice")).to_have_count(0)
        shown(page, "#notices", "Cluster edge1 is not ready: .*refused")
        expect(row(page, "#clusters", "edge1")).to_contain_text("unready")
        expect(page.locator("#figures")).to_contain_text("1 of 2")

        [task] = eventually(lambda: flower.finished_tasks(f"{key} state:FAILURE"))
        scheduler.stop()
        assert installation.cli("queue", "retry", key).returncode == 0
        shown(page, "#notices", "No scheduler is running")
        shown(page, "#keys", r"rack 10 is full\s+once unblocked")
        expect(row(page, "#controllers", "widget")).to_contain_text("blocked")

        flower.process.stop()
        shown(page, "#notices", "Flower does not answer, so this page is as it was at")
        Flower(installation, basic_auth="a:b", port=urlsplit(flower.url).port)
        eventually(lambda: refresh(page) or not page.locator("#silence").count())
        expect(page.get_by_title("Last task")).to_have_count(0)
        page.get_by_role("link", name=key).click()
        expect(fact(page, "Error")).to_contain_text("rack 10 is full")
        expect(page.locator("main")).to_contain_text("none from before it started")
        assert page.goto(f"/task/{task['uuid']}").status == 404
        expect(page.locator("#problem")).to_contain_text("since it started")
        page.goto("/workers")
        expect(page.locator("#workers .state")).to_have_text("ready")


@pytest.mark.parametrize("flag", ["redis", "broker"])
def test_every_page_says_that_a_redis_is_down_until_it_is_back(browser, installation, flag):
    with RedisServer() as server:
        flower = Flower(installation, **{flag: server.url})
        down = f"cannot reach Redis at 127.0.0.1:{server.port}"
        with logged_in(browser, flower) as page:
            page.goto("/")
            page.locator("[name=q]").fill("half a fil")
            server.stop()
            shown(page, "#notices", down)
            expect(page.locator("#figures")).to_have_count(0 if flag == "redis" else 1)
            for path in [*PAGES, "/api/queues/length"] if flag == "redis" else ():
                answer = flower.ask(path)
                assert (answer.status, down in answer.data.decode()) == (503, True), path
            assert down in flower.ask("/tasks").data.decode()
            assert flower.ask("/api/tasks").status == 200

            server.start()
            eventually(lambda: refresh(page) or down not in page.inner_text("#notices"))
            expect(page.locator("#figures")).to_contain_text("Clusters ready")
            expect(page.locator("[name=q]")).to_have_value("half a fil")
        server.stop()
        flower.process.stop()
        assert flower.process.returncode == 0
        assert server.password not in flower.process.output()
