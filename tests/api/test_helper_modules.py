"""An index, a mapper and a revision follow the operator's helper modules, and nothing else."""

import os
import subprocess
import sys
import textwrap

import pytest

from wireloom.loading.operators import load_apps

OPERATOR = """
from wireloom import App, Kind
{top}
app = App()
POD = Kind("v1", "Pod")

@app.index(POD)
def by_value(pod):
    {use}

def keys_for(key, node):
    {use}

@app.controller(POD, watches=[(Kind("v1", "Node"), keys_for)])
def pod(ctx, key):
    {use}
"""
FUNCTION = "def f(): return 'VALUE'"
CLASS = "class Rule:\n    limit = 'VALUE'\n    def get(self): return self.limit"
USES_F = "import helpers", "return helpers.f()"


@pytest.fixture
def fingerprints(tmp_path, monkeypatch):
    """Those of the index, the mapper and the revision, from a new folder each time."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(top, use, files, value):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        for name, text in {"op.py": OPERATOR.format(top=top, use=use), **files}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text.replace("VALUE", value))
        before = set(sys.modules)
        with monkeypatch.context() as patched:
            patched.setattr(sys, "path", [*sys.path, str(folder / "lib"), str(folder / "env/site-packages")])
            [app] = load_apps([str(folder / "op.py")])
            [controller] = app._controllers
            found = app._indexes[0]._id, controller.watches[0].fingerprint, controller.revision
            for name in set(sys.modules) - before:
                if str(folder) in repr(sys.modules[name]):
                    del sys.modules[name]
        return found

    return load


@pytest.mark.parametrize(
    ("top", "use", "files"),
    [
        (*USES_F, {"helpers.py": FUNCTION}),
        (*USES_F, {"lib/helpers.py": FUNCTION}),
        (*USES_F, {"helpers.py": "from deeper import f", "deeper.py": f"import helpers\n{FUNCTION}"}),
        (*USES_F, {"helpers/__init__.py": "from .inner import f", "helpers/inner.py": FUNCTION}),
        ("from helpers import f", "return f()", {"helpers.py": FUNCTION}),
        ("from helpers import f as g", "return g()", {"helpers.py": FUNCTION}),
        ("from helpers import *", "return f()", {"helpers.py": FUNCTION}),
        ("from helpers import f\ndef g(): return f()", "return g()", {"helpers.py": FUNCTION}),
        ("from helpers import f\nTABLE = {'a': f}", "return TABLE['a']()", {"helpers.py": FUNCTION}),
        (
            "from helpers import f",
            "return f()",
            {"helpers.py": f"import functools\n@functools.cache\n{FUNCTION}"},
        ),
        ("try: import helpers\nexcept ImportError: pass", "return helpers.f()", {"helpers.py": FUNCTION}),
        ("import helpers", "return helpers.LIMIT", {"helpers.py": "LIMIT = 'VALUE'"}),
        ("from helpers import LIMIT", "return LIMIT", {"helpers.py": "LIMIT = 'VALUE'"}),
        ("from helpers import R", "return R.match('')", {"helpers.py": "import re\nR = re.compile('VALUE')"}),
        ("from helpers import Rule", "return Rule().get()", {"helpers.py": CLASS}),
        ("from helpers import Rule\nRULE = Rule()", "return RULE.get()", {"helpers.py": CLASS}),
        ("import helpers\nclass Mine(helpers.Rule): pass", "return Mine().get()", {"helpers.py": CLASS}),
        ("", "import helpers; return helpers.f()", {"helpers.py": f"raise SystemExit\n{FUNCTION}"}),
        ("", "from shop.rules.sizes import f; return f()", {"shop/rules/sizes.py": FUNCTION}),
        ("import shop.rules", "return shop.rules.f()", {"shop/__init__.py": "", "shop/rules.py": FUNCTION}),
        ("import importlib", "return importlib.import_module('helpers').f()", {"helpers.py": FUNCTION}),
        ("import importlib", "return importlib.import_module(f'plugins.{id}')", {"plugins/a.py": FUNCTION}),
        (CLASS, "return Rule().get()", {}),
        ("import re\nR = re.compile('VALUE')", "return R.match('')", {}),
        ("import helpers\nhelpers.LIMIT = 'VALUE'", "return helpers.LIMIT", {"helpers.py": ""}),
    ],
)
def test_all_three_follow_what_the_code_uses(fingerprints, top, use, files):
    one, same, other = (fingerprints(top, use, files, value) for value in "aab")
    assert one == same
    assert [old != new for old, new in zip(one, other, strict=True)] == [True, True, True]


@pytest.mark.parametrize(
    "files",
    [
        {
            "helpers.py": "def f(): pass",
            "unrelated.py": FUNCTION,
            "test_op.py": f"import helpers\n{FUNCTION}",
        },
        {"helpers/__init__.py": "def f(): pass", "helpers/unused.py": FUNCTION},
        {"env/site-packages/helpers.py": FUNCTION},
        {"helpers/__init__.py": FUNCTION, "helpers-1.dist-info/RECORD": "helpers/__init__.py,,"},
        {"helpers.py": "import uuid\nHERE = __file__, uuid.uuid4().hex\ndef f(): return HERE"},
    ],
    ids=["unrelated", "not imported", "library", "vendored library", "values of the process"],
)
def test_none_follows_anything_else(fingerprints, files):
    assert fingerprints(*USES_F, files, "a") == fingerprints(*USES_F, files, "b")


def test_a_helper_of_the_reconciler_alone_has_no_cache_listed_again(fingerprints):
    files = {"helpers.py": "def f(): pass", "other.py": FUNCTION}
    one, other = (fingerprints("import helpers, other", USES_F[1], files, value) for value in "ab")
    assert [old != new for old, new in zip(one, other, strict=True)] == [False, False, True]


def test_an_index_and_a_mapper_follow_their_model(fingerprints):
    model = textwrap.dedent("""
        from wireloom import Resource
        class Rack(Resource, api_version="example.com/v1"):
            site: str = "VALUE"
    """)
    top = "from models import Rack\nKind = lambda *_: Rack"
    one, other = (fingerprints(top, "return None", {"models.py": model}, value) for value in "ab")
    assert [old != new for old, new in zip(one, other, strict=True)] == [True, True, True]


@pytest.mark.servers
def test_an_installed_package_has_the_fingerprints_of_its_source_tree(tmp_path):
    def fingerprints(folder, value, seed):
        files = {
            "shop/__init__.py": OPERATOR.format(top="import sibling, library", use="sibling.f(library.f)"),
            "sibling.py": f"NAMES = list({{'a', 'b', 'c'}})\ndef f(_): return NAMES, '{value}'",
            "library.py": f"def f(): return {seed}",
            "library-1.dist-info/RECORD": "library.py,,",
        }
        if folder.name == "site-packages":
            files["shop-1.dist-info/RECORD"] = "shop/__init__.py,,\nsibling.py,,"
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        script = (
            "from wireloom.loading.operators import load_apps; [app] = load_apps(['shop']);"
            "print(app._indexes[0]._id, app._controllers[0].revision)"
        )
        env = os.environ | {"PYTHONPATH": str(folder), "PYTHONHASHSEED": seed}
        return set(subprocess.check_output([sys.executable, "-B", "-c", script], env=env).split())

    source = fingerprints(tmp_path / "src", "a", "1")
    assert fingerprints(tmp_path / "site-packages", "a", "2") == source
    assert not fingerprints(tmp_path / "site-packages", "b", "2") & source


def test_a_shipped_operators_revision_covers_the_kit_in_a_checkout_too(monkeypatch):
    def revisions():
        [app] = load_apps(["wiring"])
        return {controller.revision for controller in app._controllers}

    def edited(module):
        return module.file.read_bytes() + (b"# edited" if module.file.match("kit/drawing.py") else b"")

    before = revisions()
    monkeypatch.setattr("wireloom.fingerprints.sources.Module.content", property(edited))
    assert not before & revisions()
