"""An MkDocs hook. It adds the README, the reference, and the files that pages link to."""

import posixpath
import re
import subprocess
import sys
from collections.abc import Iterator
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import typer
import yaml
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

import wireloom
import wireloom.testing
from wireloom.cli.app import app
from wireloom.loading.operators import find_operators, shared_options

ROOT = Path(__file__).parents[1]
OPERATORS = sorted(entry_points(group="wireloom.operators").names)

_LINK = re.compile(r"(?<=\]\()(?![a-z]+:|#)([^)#]+)")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    readme = _from_the_top("README.md")
    pages = {
        "index.md": readme,
        "changelog.md": _from_the_top("CHANGELOG.md"),
        "reference/api.md": "\n\n".join(_api()),
        "reference/commands.md": "\n".join(_commands()),
        "reference/kinds.md": "\n".join(_kinds()),
    }
    for text in [readme, *(file.content_string for file in files.documentation_pages())]:
        for link in _LINK.findall(text):
            if (page := _page_for(link)).startswith("source/"):
                pages[page] = "\n\n".join(_source(link.removeprefix("../")))
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))
    return files


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    return markdown if "/" in page.file.src_uri else _LINK.sub(lambda link: _page_for(link[0]), markdown)


def _from_the_top(name: str) -> str:
    """A file at the top of the repository, with its links as they would be from docs/."""
    return _LINK.sub(lambda link: posixpath.relpath(link[0], "docs"), (ROOT / name).read_text())


def _page_for(link: str) -> str:
    if page := {"../README.md": "index.md", "../CHANGELOG.md": "changelog.md"}.get(link):
        return page
    return f"source/{link.removeprefix('../').strip('/')}.md" if link.startswith("../") else link


def _source(name: str) -> Iterator[str]:
    path = (ROOT / name).resolve(strict=True)
    yield f"# {name}"
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.suffix in (".py", ".yaml", ".json") and file.name != "__init__.py":
            yield f"## {file.relative_to(ROOT)}"
            yield f"````{file.suffix[1:]}\n{file.read_text()}````"


def _api() -> Iterator[str]:
    yield "# Python API"
    yield "These names are public, and [promised](../upgrading.md#what-is-promised). No others are."
    for module in wireloom, wireloom.testing:
        yield from (f"::: {module.__name__}.{name}" for name in module.__all__)


def _commands() -> Iterator[str]:
    yield "# Each command's help"
    yield from _command("wireloom", typer.main.get_command(app))
    for entry in entry_points(group="wireloom.commands"):
        yield from _command(f"wireloom {entry.name}", typer.main.get_command(entry.load()))
    for name in OPERATORS:
        yield from (f"\n## Settings of {name}\n", "| Flag | Variable | Meaning |", "|---|---|---|")
        for one in shared_options(find_operators([name])):
            yield f"| `{one.flag}` | `{one.variable}` | {_cell(one.field.description)} |"


def _command(path: str, command: Any) -> Iterator[str]:
    if command.callback and (path != "wireloom"):
        context = command.context_class(command, info_name=path, terminal_width=110, max_content_width=110)
        yield f"\n## {path}\n\n```text\n{command.get_help(context)}\n```"
    for name, inner in getattr(command, "commands", {}).items():
        yield from _command(f"{path} {name}", inner)


def _kinds() -> Iterator[str]:
    yield "# Custom resources"
    for crd in yaml.safe_load_all(
        subprocess.check_output([sys.executable, "-m", "wireloom", "crds", *OPERATORS])
    ):
        spec, [version] = crd["spec"], crd["spec"]["versions"]
        schema = version["schema"]["openAPIV3Schema"]
        yield f"\n## {spec['names']['kind']}\n"
        yield f"`{spec['group']}/{version['name']}`, {spec['scope'].lower()}."
        yield f"{schema.get('description', '')}\n"
        yield from ("| Field | Type | Meaning |", "|---|---|---|", *_fields("", schema))


def _fields(path: str, schema: dict[str, Any]) -> Iterator[str]:
    for name, part in schema.get("properties", {}).items():
        if f"{path}{name}" not in ("apiVersion", "kind", "metadata"):
            required = ", required" if name in schema.get("required", ()) else ""
            meaning = _cell(part.get("description"))
            yield f"| `{path}{name}` | {part.get('type', 'any')}{required} | {meaning} |"
            if name != "conditions":
                yield from _fields(f"{path}{name}{'[]' if 'items' in part else ''}.", part.get("items", part))


def _cell(text: str | None) -> str:
    return re.sub(r"([|*\[\]])", r"\\\1", " ".join((text or "").split()))
