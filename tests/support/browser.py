"""Headless Chromium, logged in to a Flower."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright
from support.installation import eventually

MARKUP = '<img src="/planted" id="planted"> & <b>bold</b>'

expect.set_options(timeout=60_000)


@contextmanager
def chromium():
    # No name resolves, so nothing but loopback can be reached.
    rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[rules]) as browser,
    ):
        yield browser


@contextmanager
def logged_in(browser, flower, **options):
    """Also checks that no script fails, and that nothing is loaded from elsewhere or because of a text."""
    user, _, password = flower.login.partition(":")
    login, asked, errors = {"username": user, "password": password}, [], []
    with browser.new_context(base_url=flower.url, http_credentials=login, **options) as context:
        context.on("request", lambda request: asked.append(request.url))
        context.on("weberror", lambda failure: errors.append(str(failure.error)))
        context.on("console", lambda line: "Security Policy" in line.text and errors.append(line.text))
        context.clock.install()
        # `refresh` moves the clock on, which must not time a request out.
        context.add_init_script("AbortSignal.timeout = () => undefined")
        yield context.new_page()
    assert errors == []
    assert [url for url in asked if not url.startswith(flower.url) or "planted" in url.split("?")[0]] == []


def refresh(page):
    """Moves the page's clock on until it has refreshed itself once, which it would do in some seconds."""

    def has_refreshed():
        page.clock.fast_forward(5000)
        return not page.locator("#notices hr").count() or page.locator("#silence").count()

    page.evaluate("document.getElementById('notices').append(document.createElement('hr'))")
    page.evaluate("document.getElementById('silence')?.remove()")
    eventually(has_refreshed, "the page to refresh itself")


def search(page, text):
    page.locator("form[role=search] [name=q]").fill(text)
    with page.expect_navigation():
        page.get_by_role("button", name="Filter").click()


def row(page, table, name):
    return page.locator(f"{table} tr", has=page.get_by_text(name, exact=True))


def fact(page, heading):
    """The value in a page's list of facts."""
    return page.locator(".detail-row", has=page.get_by_text(heading, exact=True)).locator("dd")
