"""What the docs point to exists."""

import re

import pytest
from support.api import ROOT
from support.manual import PAGES


def test_each_test_behind_a_guarantee_exists():
    cited = set(re.findall(r"`([\w/]+)::(\w+)`", (ROOT / "docs/guarantees.md").read_text()))
    defined = {
        (f"{path.parent.relative_to(ROOT / 'tests')}/{path.stem.removeprefix('test_')}", name)
        for path in (ROOT / "tests").rglob("test_*.py")
        for name in re.findall(r"^(?:async )?def test_(\w+)", path.read_text(), re.MULTILINE)
    }
    assert cited
    assert cited - defined == {("folder/file", "test")}


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {"", *(re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
