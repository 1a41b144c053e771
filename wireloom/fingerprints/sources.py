"""Which source files are an operator's own, and which of them a piece of its code depends on.

Files are read and never run, so the answer is the same in every process, whatever has been imported so far.
"""

import ast
import functools
import hashlib
import importlib.util
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import CodeType

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_SHIPPED = re.compile(r"wireloom\.(operators|examples)(\.|$)")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@dataclass(frozen=True)
class Module:
    name: str
    file: Path
    package: str  # The package that its relative imports start from.

    @classmethod
    def loaded(cls, name: object) -> "Module | None":
        module = sys.modules.get(str(name))
        if not (file := getattr(module, "__file__", None)):
            return None
        return cls(str(name), Path(file), getattr(module, "__package__", "") or "")

    @property
    def base(self) -> Path:
        """The folder that holds its outermost package or, if it has none, itself."""
        return self.file.absolute().parents[len(self.package.split(".")) if self.package else 0].resolve()

    @property
    def content(self) -> bytes:
        with suppress(OSError):
            return self.file.read_bytes()
        return b""

    @property
    def tree(self) -> ast.Module:
        return _parse(self.content)


@functools.lru_cache(maxsize=4)
def _parse(source: bytes) -> ast.Module:
    with suppress(SyntaxError, ValueError):  # A module that is never imported may be broken.
        return ast.parse(source)
    return ast.Module([], [])


def is_installed(file: Path) -> bool:
    return not _LIBRARY_FOLDERS.isdisjoint(file.parts)


class Project:
    """The modules beside and below an operator's file or outermost package, less the libraries among them."""

    def __init__(self, main: Module) -> None:
        self._base = main.base
        self._top = main.name.partition(".")[0]
        self._modules: dict[str, Module | None] = {main.name: main}

    def owns(self, module: Module) -> bool:
        top = module.name.partition(".")[0]
        if top == "wireloom":
            return self._top == top and bool(_SHIPPED.match(module.name))
        if top == self._top and module.base == self._base:
            return True
        if self._top == "wireloom" or not module.base.is_relative_to(self._base):
            return False
        if owners := _distributions(module.base, top):
            return not owners.isdisjoint(_distributions(self._base, self._top))
        return not is_installed(module.base)

    def find(self, name: str) -> Module | None:
        """The module of that name, if it is the project's."""
        if name not in self._modules:
            spec = None if name.partition(".")[0] in sys.stdlib_module_names else _spec(name)
            module = Module(name, Path(spec.origin), spec.parent or "") if spec and spec.origin else None
            self._modules[name] = module if module and module.file.is_file() and self.owns(module) else None
        return self._modules[name]

    def imported_by(self, module: Module, part: ast.AST | None = None) -> Iterator[Module]:
        """The project's modules that a module, or a part of it, imports, with the packages around them."""
        nodes = _importing_nodes(module.content) if part is None else ast.walk(part)
        for name in _imports(nodes, module.package):
            parts = name.split(".")
            yield from filter(None, (self.find(".".join(parts[: n + 1])) for n in range(len(parts))))

    def digests(self, modules: Iterable[Module], *, known: Iterable[Path] = ()) -> set[str]:
        """Of the modules and all that they import, but for the `known` files."""
        found, waiting, seen = set(), list(modules), set(known)
        while waiting:
            if (module := waiting.pop()).file not in seen:
                seen.add(module.file)
                found.add(f"{module.name} {hashlib.sha256(module.content).hexdigest()}")
                waiting += self.imported_by(module)
        return found

    def behind(self, module: Module, names: Iterable[str], functions: Iterable[CodeType]) -> set[str]:
        """Digests of what some of a module's global names stand for, and of what its functions import.

        Of the module itself only the statements behind those names count. An imported one counts whole.
        """
        tree, lines = module.tree, module.content.splitlines()
        imported = [one for code in functions for one in self.imported_by(module, _node_of(code, tree))]
        statements: set[ast.stmt] = set()
        waiting, seen = list(names), set()
        while waiting:
            if (name := waiting.pop()) in seen:
                continue
            seen.add(name)
            binding = [one for one in tree.body if name in _bound_by(one)]
            imports = [_only(one, name) for one in binding if isinstance(one, ast.Import | ast.ImportFrom)]
            imports += (one for one in tree.body if not binding and "*" in _bound_by(one))
            helpers = [found for one in imports for found in self.imported_by(module, one)]
            imported += helpers
            defining = [one for one in binding if not isinstance(one, ast.Import | ast.ImportFrom)]
            changing = [one for one in tree.body if (defining or helpers) and _changes(one, name)]
            for statement in {*defining, *changing} - statements:
                statements.add(statement)
                imported += self.imported_by(module, statement)
                waiting += (node.id for node in ast.walk(statement) if isinstance(node, ast.Name))
        texts = (b"\n".join(lines[_first_line(one) - 1 : one.end_lineno]) for one in statements)
        own = {hashlib.sha256(text).hexdigest() for text in texts}
        return own | self.digests(imported, known=[module.file])


def _spec(name: str) -> ModuleSpec | None:
    """Unlike importlib's own search, it imports no package on the way."""
    package, _, last = name.rpartition(".")
    with suppress(ImportError, ValueError):
        if not package or name in sys.modules:
            return importlib.util.find_spec(name)
        if (parent := _spec(package)) and parent.submodule_search_locations:
            # By its last name alone, since the spec of a namespace package looks for its parent in memory.
            found = PathFinder.find_spec(last, list(parent.submodule_search_locations))
            if found:
                found.name = name
            return found
    return None


@functools.cache
def _distributions(folder: Path, top: str) -> frozenset[Path]:
    """Those that pip has installed in `folder`, and that have files in the package or module `top`."""
    starts = f"\n{top}/".encode(), f"\n{top}.".encode()
    records = ((record, b"\n" + record.read_bytes()) for record in folder.glob("*.dist-info/RECORD"))
    return frozenset(record for record, text in records if any(start in text for start in starts))


@functools.cache
def _importing_nodes(source: bytes) -> list[ast.AST]:
    """Most modules import by statements alone, and those are a small part of the tree."""
    if b"import_module" in source or b"__import__" in source:
        return list(ast.walk(_parse(source)))
    blocks: list[ast.AST] = [_parse(source)]
    for block in blocks:  # The list grows as it is read.
        blocks += (child for child in ast.iter_child_nodes(block) if not isinstance(child, ast.expr))
    return [node for node in blocks if isinstance(node, ast.Import | ast.ImportFrom)]


def _imports(nodes: Iterable[ast.AST], package: str) -> Iterator[str]:
    """Full names. Those after `from` may be of modules or of anything else."""
    for node in nodes:
        with suppress(ImportError):  # A relative import may lead out of the package.
            match node:
                case ast.Import(names=aliases):
                    yield from (alias.name for alias in aliases)
                case ast.ImportFrom(module=module, names=aliases, level=level):
                    source = importlib.util.resolve_name("." * level + (module or ""), package)
                    yield from (f"{source}.{alias.name}" for alias in aliases)
                case ast.Call(
                    func=ast.Name(id="import_module" | "__import__") | ast.Attribute(attr="import_module"),
                    args=[argument, *_],
                ):
                    yield from _named_by(argument, package)


def _named_by(argument: ast.expr, package: str) -> Iterator[str]:
    """The modules that a string can name. `f"plugins.{name}"` can name any in that package."""
    match argument:
        case ast.Constant(value=str(name)):
            yield importlib.util.resolve_name(name, package)
        case (
            ast.JoinedStr(values=[ast.Constant(value=str(start)), *_])
            | ast.BinOp(left=ast.Constant(value=str(start)))
        ) if "." in start:
            parent = importlib.util.resolve_name(start.rpartition(".")[0] or ".", package)
            folders = (spec := _spec(parent)) and spec.submodule_search_locations
            for folder in folders or ():
                yield from (f"{parent}.{path.stem}" for path in Path(folder).iterdir())


def _bound_by(node: ast.AST) -> Iterator[str]:
    """The global names that a top-level statement gives a value."""
    match node:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            yield name
        case ast.Name(id=name, ctx=ast.Store()):
            yield name
        case ast.alias(name=name, asname=alias):
            yield alias or name.partition(".")[0]
        case ast.Lambda() | ast.comprehension():
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _bound_by(child)


def _changes(node: ast.AST, name: str) -> bool:
    """Whether a top-level statement may alter a value, as `name.update(...)` and `@name.register` do."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return any(_base_of(one) == name and _is_registration(one) for one in node.decorator_list)
        case ast.Expr(value=ast.Call() as target) | (
            (ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store())) as target
        ):
            return _base_of(target) == name
    return any(_changes(child, name) for child in ast.iter_child_nodes(node))


def _is_registration(decorator: ast.expr) -> bool:
    called = decorator.func if isinstance(decorator, ast.Call) else decorator
    return isinstance(called, ast.Attribute) and called.attr == "register"


def _base_of(node: ast.expr) -> str:
    """`a`, of `a.b[c](d)`."""
    match node:
        case ast.Attribute(value=inner) | ast.Subscript(value=inner) | ast.Call(func=inner):
            return _base_of(inner)
    return node.id if isinstance(node, ast.Name) else ""


def _only(statement: ast.Import | ast.ImportFrom, name: str) -> ast.stmt:
    aliases = [alias for alias in statement.names if name in _bound_by(alias)]
    if isinstance(statement, ast.Import):
        return ast.Import(aliases)
    return ast.ImportFrom(statement.module, aliases, statement.level)


def _first_line(node: ast.stmt) -> int:
    return min(one.lineno for one in (node, *getattr(node, "decorator_list", ())))


def _node_of(code: CodeType, tree: ast.Module) -> ast.AST:
    for node in ast.walk(tree):
        if isinstance(node, _FUNCTIONS) and _first_line(node) == code.co_firstlineno:
            return node
    return ast.Pass()
