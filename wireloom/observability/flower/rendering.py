"""Flower's templates with ours laid over them, and the helpers that templates call."""

from collections.abc import Sequence
from pathlib import Path

from flower import urls
from tornado import escape, template
from tornado.web import StaticFileHandler

from ... import output
from ...model.text import printable
from ..words import abridged, ago
from . import links
from .overview import ROWS_IN_PAGE

STATIC_FOLDER, STATIC_PREFIX = Path(__file__).with_name("static"), "/fleet/static/"
_CHART_HEIGHT = 20
# Flower's frame has no blocks for these. Each of our templates goes before the first such text in Flower's.
_INSERTS = [("base.html", "</head>", "_head.html"), ("navbar.html", "<li ", "_tabs.html")]


def template_loader() -> template.BaseLoader:
    """Every value is escaped, and its control characters are spelled out."""
    folders = Path(urls.settings["template_path"]), Path(__file__).with_name("templates")
    texts = {file.name: file.read_text("utf-8") for folder in folders for file in folder.glob("*.html")}
    for name, place, ours in _INSERTS:
        texts[name] = texts[name].replace(place, texts[ours] + place, 1)
    helpers = {
        "as_text": lambda value: escape.xhtml_escape(printable(value.decode())),
        "abridged": abridged,
        "ago": ago,
        "asset": _asset,
        "bars": _bars,
        "duration": output.duration,
        "links": links,
        "rows_in_page": ROWS_IN_PAGE,
    }
    return template.DictLoader(texts, autoescape="as_text", namespace=helpers)


def _asset(name: str) -> str:
    """The address has a hash of the file, so that no browser keeps that of an earlier release."""
    settings = {"static_path": str(STATIC_FOLDER), "static_url_prefix": STATIC_PREFIX}
    return StaticFileHandler.make_static_url(settings, name)


def _bars(values: Sequence[int], highest: int) -> str:
    """An SVG path with a bar for each value. The least that is not zero still shows."""
    heights = (max(1.5, _CHART_HEIGHT * value / highest) if value else 0 for value in values)
    return "".join(
        f"M{x} {_CHART_HEIGHT}v-{height:.1f}h.8v{height:.1f}z" for x, height in enumerate(heights) if height
    )
