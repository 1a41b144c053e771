"""Print the type stub of the calls that `AsyncContext` derives at run time. `make stubs` saves it."""

import ast
import inspect
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from wireloom.client import base, context
from wireloom.client.asynchronous import calls

STUB = Path(calls.__file__).with_suffix(".pyi")
HEAD = """
# `make stubs` writes this file from the classes whose calls it makes awaitable.

from contextlib import AbstractAsyncContextManager
from .bridge import Bridge
{imports}

class Wrapper:
    _blocking: Any
    _bridge: Bridge
    def __init__(self, blocking: Any, bridge: Bridge) -> None: ...
"""


def imports(module: ModuleType) -> Iterator[str]:
    """Every name of the module. Ruff removes those that the stub does not use."""
    for node in ast.parse(inspect.getsource(module)).body:
        for one in node.body if isinstance(node, ast.If) else [node]:
            if isinstance(one, ast.Import | ast.ImportFrom):
                if isinstance(one, ast.ImportFrom) and one.level:
                    one.level += 1
                yield ast.unparse(one)
            elif isinstance(one, ast.Assign | ast.ClassDef):
                name = one.name if isinstance(one, ast.ClassDef) else ast.unparse(one.targets[0])
                yield f"from ..{module.__name__.rpartition('.')[2]} import {name}"


def methods(blocking: type) -> Iterator[str]:
    public = calls.public_members(blocking)
    body = ast.parse(inspect.getsource(blocking)).body[0].body
    found = [node for node in body if isinstance(node, ast.FunctionDef) and node.name in public]
    overloaded = {node.name for node in found if "overload" in map(ast.unparse, node.decorator_list)}
    for node in found:
        decorators = [ast.unparse(one) for one in node.decorator_list]
        if node.name in overloaded and "overload" not in decorators:
            continue
        keyword, returns = "def" if node.name in calls.NEVER_WAIT else "async def", ast.unparse(node.returns)
        if "contextmanager" in decorators:
            decorators.remove("contextmanager")
            keyword, returns = "def", returns.replace("Iterator", "AbstractAsyncContextManager", 1)
        yield from (f"    @{one}" for one in decorators)
        yield f"    {keyword} {node.name}({ast.unparse(node.args)}) -> {returns}: ..."


def ruff(text: str, *command: str) -> str:
    argv = [sys.executable, "-m", "ruff", *command, "--quiet", "--stdin-filename", str(STUB)]
    return subprocess.run(argv, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def stub() -> str:
    lines = [
        HEAD.format(imports="\n".join(dict.fromkeys([*imports(base), *imports(context)]))),
        "class ClusterCalls(Wrapper):",
        *methods(base.ClientBase),
        *methods(context.Cluster),
        "class ContextCalls(ClusterCalls):",
        *methods(context.Context),
    ]
    return ruff(ruff("\n".join(lines), "check", "--fix-only"), "format")


if __name__ == "__main__":
    sys.stdout.write(stub())
