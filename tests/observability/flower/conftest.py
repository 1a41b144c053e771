import pytest
from support.browser import chromium


@pytest.fixture(scope="module")
def browser():
    """Not for the whole run, since Playwright keeps an event loop running on this thread."""
    with chromium() as started:
        yield started
