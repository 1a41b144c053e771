"""What the docs point to exists."""

import re

import pytest
from support.api import ROOT
from support.manual import PAGES

INDEX = ROOT / "tests/README.md"


def test_each_test_in_the_index_exists():
    cited = set(re.findall(r"`([^`]+::[^`]+)`", INDEX.read_text()))
    defined = {
        f"{path.relative_to(INDEX.parent)}::{name}"
        for path in INDEX.parent.rglob("test_*.py")
        for name in re.findall(r"^(?:async )?def (test_\w+)", path.read_text(), re.MULTILINE)
    }
    assert cited
    assert cited - defined == set()


def test_each_guarantee_has_tests_in_the_index():
    promised = re.findall(r"^## (G\d+\. .+)", (ROOT / "docs/guarantees.md").read_text(), re.MULTILINE)
    assert promised
    assert re.findall(r"^\| (G\d+\. .+) \| `.+::", INDEX.read_text(), re.MULTILINE) == promised


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {"", *(re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings)}


@pytest.mark.parametrize("page", [*PAGES, INDEX], ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
