"""What mypy makes of an operator's calls."""

import subprocess
import sys

import pytest
from support.api import ROOT

OPERATOR = """
import asyncio
from collections.abc import AsyncIterator, Iterator
from typing import Any, assert_type

from wireloom import App, AsyncContext, Client, Context, Key, Kind, Model, Resource

Object = dict[str, Any]
POD = Kind("v1", "Pod")
app = App()

class Spec(Model):
    size: int

class Widget(Resource, api_version="example.com/v1"):
    spec: Spec

@app.index(Widget)
def by_size(widget: Widget) -> str:
    return str(widget.spec.size)

@app.index(POD)
def by_node(pod: Object) -> str | None:
    return None

@app.controller(Widget, owns=[POD], reads=[Widget.narrowed(labels="a=b")])
def reconcile(ctx: Context, key: Key) -> None:
    assert_type(ctx.get(Widget, key), Widget | None)
    assert_type(ctx.home.get(Widget.narrowed(namespaces=["a"]), "name"), Widget | None)
    assert_type(ctx.get(POD, key), Object | None)
    assert_type(ctx.list(Widget, index=(by_size, "1")), list[Widget])
    assert_type(ctx.list(POD), list[Object])
    assert_type(ctx.lookup(by_size, "1"), dict[Key, Widget])
    assert_type(ctx.lookup(by_node, "a"), dict[Key, Object])

    widget, pod = ctx.list(Widget)[0], ctx.list(POD)[0]
    assert_type(ctx.apply(widget), Widget)
    assert_type(ctx.apply(pod, owner=widget), Object)
    assert_type(ctx.apply({"kind": "Pod", "metadata": {"name": "a"}}, owner=widget), Object)
    assert_type(ctx.create({"kind": "Pod", "metadata": {"name": "a"}}), Object)
    assert_type(ctx.dry_run({"kind": "Pod", "metadata": {"name": "a"}}), Object)
    assert_type(ctx.patch(widget, {"spec": widget.spec}), Widget)
    assert_type(ctx.patch_status(widget, {"phase": "Up"}), Widget)
    assert_type(ctx.patch_status(pod, {"phase": "Up"}), Object)

    # Under --strict, an ignore that hides no error is one itself.
    ctx.get("Pod", key)  # type: ignore[call-overload]
    ctx.apply(widget).spec.colour  # type: ignore[attr-defined]

@app.dependency
def plain() -> Iterator[int]:
    yield 1

@app.dependency
async def awaited() -> AsyncIterator[str]:
    yield ""

@app.controller(Widget)
async def awaiting(ctx: AsyncContext, key: Key) -> None:
    assert_type(await ctx.get(Widget, key), Widget | None)
    assert_type(await asyncio.gather(ctx.home.list(POD), ctx.use(plain)), tuple[list[Object], int])
    assert_type(await ctx.use(awaited), str)
    assert_type(await ctx.run_sync(lambda ctx: ctx.use(plain)), int)
    async with ctx.port_forward({}, 22) as connection:
        assert_type(connection.fileno(), int)
    ctx.apply({})  # type: ignore[unused-coroutine]

@awaiting.finalizer("example.com/clean")
async def clean(ctx: AsyncContext, key: Key) -> None: ...

def script(client: Client) -> None:
    assert_type(client.get(Widget, "a"), Widget | None)
"""


@pytest.mark.servers
def test_mypy_knows_what_each_call_returns_for_resources_and_for_kinds(tmp_path):
    (file := tmp_path / "typed_operator.py").write_text(OPERATOR)
    options = ["--strict", "--follow-imports=silent", f"--cache-dir={ROOT / '.mypy_cache/tests'}"]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *options, file], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
