import re
import subprocess
import sys

import pytest
from support.api import CONFIG_MAP, EXAMPLE, ROOT, WIDGET

from wireloom import HOME, App, Kind, Requeue, WireloomError, Write
from wireloom.api.cache_plan import AlwaysOn
from wireloom.api.controller_registry import ControllerRegistry
from wireloom.loading.operators import load_apps
from wireloom.store.membership.registry import Member, SecretRef


def reconciler(ctx, key):
    return None


async def generator(ctx, key):
    yield


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda app: app.controller(reconciler), "its first argument takes a Kind"),
        (lambda app: app.controller()(reconciler), "give either the kind that it reconciles or singleton="),
        (lambda app: app.controller(WIDGET, owns=CONFIG_MAP)(reconciler), "owns= takes a list"),
        (lambda app: app.controller(WIDGET, reads=["Pod"])(reconciler), "reads= takes a Kind"),
        (lambda app: app.controller(WIDGET, watches=[CONFIG_MAP]), "watches= takes pairs"),
        (lambda app: app.controller(WIDGET, timeout=0)(reconciler), "timeout must be a number above 0"),
        (lambda app: app.controller(WIDGET, clusters="a b")(reconciler), "label selector 'a b'"),
        (lambda app: app.controller(WIDGET)(lambda ctx, key: None), "pass name="),
        (lambda app: app.controller(WIDGET)(generator), "must return, and not yield"),
        (lambda app: app.controller(WIDGET, name="a")(lambda key: None), "must take two arguments"),
        (lambda app: app.controller(WIDGET)(reconciler).finalizer("a b"), "a finalizer needs a valid name"),
        (lambda app: app.controller(WIDGET)(reconciler).finalizer("orphan"), "needs a domain"),
        (lambda app: app.controller(CONFIG_MAP)(reconciler).finalizer("clean"), "needs a domain"),
        (lambda app: Write(WIDGET, verbs=["get"]), "'get' is not a verb that writes"),
        (lambda app: Requeue(after=-1), "needs a number of seconds"),
        (lambda app: Kind("Deployment", "apps/v1"), 'write them like Kind("apps/v1", "Deployment")'),
    ],
)
def test_a_bad_declaration_says_what_to_write(declare, message):
    with pytest.raises(WireloomError, match=re.escape(message)):
        declare(App())


def controller_registry(*declarations):
    app = App()
    for number, (kind, options) in enumerate(declarations):
        app.controller(kind, **{"name": f"c{number}"} | options)(reconciler)
    return ControllerRegistry([app], AlwaysOn())


def test_two_controllers_cannot_share_a_name():
    with pytest.raises(WireloomError, match="two controllers are named 'same'"):
        controller_registry((WIDGET, {"name": "same"}), (CONFIG_MAP, {"name": "same"}))


def test_a_home_controllers_own_kind_is_not_watched_in_members():
    member = Member("edge", SecretRef("a", "b", "c", "1"))
    assert list(controller_registry((WIDGET, {"clusters": HOME, "owns": [CONFIG_MAP]})).caches(member)) == [
        "v1/ConfigMap"
    ]


def test_one_sensitive_declaration_covers_every_cache_of_that_kind():
    careful = Kind("v1", "ConfigMap", labels="keys", sensitive=True)
    caches = controller_registry((CONFIG_MAP, {}), (careful, {})).caches(Member("mgmt")).values()
    assert [cache.kind.sensitive for cache in caches] == [True, True]


OPERATOR = """
from wireloom import App, Kind
app = App()
LABELS = frozenset(["a", "b", "{label}"])
@app.index(Kind("v1", "Pod"))
def by_label(pod):
    return [name for name in pod["metadata"]["labels"] if name in LABELS]
@app.controller(Kind("v1", "Pod"))
def pod(ctx, key):
    print({number})
"""
FINGERPRINTS = """
import sys
from wireloom.loading.operators import load_apps
[app] = load_apps(sys.argv[1:])
print(app._indexes[0]._id, app._controllers[0].revision)
"""


@pytest.mark.servers
def test_fingerprints_follow_the_code_and_not_the_process_or_path(tmp_path):
    def fingerprints(name, **values):
        (file := tmp_path / name).write_text(OPERATOR.format(**values))
        return subprocess.check_output([sys.executable, "-c", FINGERPRINTS, file]).split()

    index, revision = fingerprints("one.py", label="c", number=1)
    assert fingerprints("two.py", label="c", number=1) == [index, revision]
    new_reconciler = fingerprints("three.py", label="c", number=2)
    assert (new_reconciler[0] == index, new_reconciler[1] == revision) == (True, False)
    assert fingerprints("four.py", label="d", number=1)[0] != index


@pytest.mark.servers
def test_a_revision_covers_the_packages_around_a_reconcilers_own(tmp_path):
    def revision(rules):
        (tmp_path / "shop/__init__.py").write_text(rules)
        command = [sys.executable, "-B", "-c", FINGERPRINTS, "shop.controllers.pod"]
        return subprocess.check_output(command, cwd=tmp_path).split()[1]

    (tmp_path / "shop/controllers").mkdir(parents=True)
    (tmp_path / "shop/controllers/pod.py").write_text(OPERATOR.format(label="c", number=1))
    assert revision("LIMIT = 1") != revision("LIMIT = 2")


@pytest.mark.parametrize(
    ("source", "suffix", "message"),
    [
        ("import no_such_module", "", "No module named 'no_such_module' (at {file}, line 1)"),
        ("from wireloom import Kind\nKind('', '')", "", '"Deployment") (at {file}, line 2)'),
        ("def broken(:", "", "SyntaxError"),
        ("x = 1", "", "add `app = App()` to it"),
        ("from wireloom import App\none, two = App(), App()", "", "write {file}:one"),
        ("from wireloom import App\napp = App()", ":other", "has no App named 'other'"),
        ("", "x", "cannot find {file}x: give a Python file, module:attribute or an installed operator"),
    ],
)
def test_an_app_that_does_not_load_names_the_cause(tmp_path, monkeypatch, source, suffix, message):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (file := tmp_path / "operator.py").write_text(source)
    with pytest.raises(WireloomError, match=re.escape(message.format(file=file))):
        load_apps([f"{file}{suffix}"])


def test_an_app_is_found_as_a_module_and_counts_once(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_operator.py").write_text("from wireloom import App\nmine = App()")
    assert load_apps(["my_operator:mine", "my_operator"]) == [sys.modules.pop("my_operator").mine]


class ByLabel:
    def __init__(self, label):
        self.label = label

    def __call__(self, obj):
        return obj["metadata"]["labels"][self.label]


@pytest.mark.parametrize(
    "make",
    [lambda label: lambda obj, path=[label]: obj[path[0]], ByLabel, lambda label: ByLabel(label).__call__],
)
def test_indexes_that_differ_only_in_their_data_are_told_apart(make):
    one, same, other = (App().index(WIDGET)(make(label))._id for label in "aab")
    assert one == same != other


def test_the_readme_shows_the_example_that_the_tests_run():
    assert f"```python\n{EXAMPLE.read_text()}```" in (ROOT / "README.md").read_text()
