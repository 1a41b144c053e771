"""The manual builds, and its code runs. That of client.md needs a Pod, and runs in kube/test_pods.py.

The recipes have tests of their own, in test_recipes.py.
"""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support.api import CONFIG_MAP, NAMESPACE, POD, ROOT, WIDGET, WIDGET_CRD, crd
from support.deployed import events, manifest, printed
from support.installation import eventually
from support.manual import PAGES, blocks
from support.system.programs import needs

import wireloom
from wireloom.local import Process, find

TO_FOLLOW = "quick-start.md", "tutorial.md"
WHOLE_OPERATORS = "from-kopf.md", "from-controller-runtime.md", "../README.md"
FRAGMENTS = "cli.md", "clusters.md", "operators.md"


@pytest.mark.system
def test_it_builds_strictly_with_the_reference_and_nothing_from_elsewhere(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    api = (tmp_path / "reference/api.html").read_text()
    assert [name for name in (*wireloom.__all__, "Context.apply") if f'id="wireloom.{name}"' not in api] == []
    assert "--cluster-selector" in (tmp_path / "reference/commands.html").read_text()
    assert "spec.endpoints[].interfaceName" in (tmp_path / "reference/kinds.html").read_text()
    assert not re.search(r'<(script|link|img)[^>]*="(https?:)?//', (tmp_path / "index.html").read_text())


def test_no_page_has_python_that_is_never_run():
    covered = (
        *TO_FOLLOW,
        *WHOLE_OPERATORS,
        *FRAGMENTS,
        "admission.md",
        "client.md",
        "fan-out.md",
        "outside.md",
        "resources.md",
        "testing.md",
    )
    assert {page.name for page in PAGES if blocks(page, "python")} <= {Path(name).name for name in covered}


@needs("bash")
@pytest.mark.parametrize("page", TO_FOLLOW)
def test_its_files_and_commands_work_as_written(wireloom_fleet, tmp_path, page):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for text in blocks(page, "python", "yaml"):
        with (tmp_path / text.partition("\n")[0].removeprefix("# ")).open("a") as file:
            file.write(text)

    programs = [str(Path(sys.executable).parent), str(Path(find("kubectl")).parent), os.environ["PATH"]]
    environment = os.environ | {
        "PATH": os.pathsep.join(programs),
        "KUBECONFIG": str(wireloom_fleet().kubeconfig()),
        "KUBECACHEDIR": str(tmp_path / "kubectl"),
        "XDG_STATE_HOME": str(tmp_path / "state"),
    }
    script = ["bash", "-e", "-o", "pipefail", "-c", "".join([*blocks(page, "sh"), "wait"])]
    shell = Process(page, script, env=environment, cwd=tmp_path, log=tmp_path / "log")
    try:
        eventually(lambda: not shell.running, "the page's commands", timeout=170)
    finally:
        shell.kill()
    output, [promised] = shell.output(), blocks(page, "diff")
    assert shell.returncode == 0, output
    assert set(promised.splitlines()) <= set(output.splitlines()), output


@pytest.mark.parametrize("page", WHOLE_OPERATORS)
def test_its_operators_give_a_widget_its_config_map(wireloom_fleet, page):
    text, names = blocks(page, "python")[0], {}
    exec(text, names)
    fleet = wireloom_fleet(names["app"], crds=[WIDGET_CRD])
    widget = fleet.home.create(manifest(WIDGET, "blue", spec={"size": 3}))
    fleet.assert_idempotent()
    assert fleet.home.get(CONFIG_MAP, "blue", namespace="default")["data"] == {"size": "3"}
    fleet.home.delete(widget)
    fleet.settle()
    assert bool(events(fleet.home, "Farewell")) == ("farewell" in names)


def test_the_typed_operator_reports_on_a_rack(wireloom_fleet):
    text, names = blocks("resources.md", "python")[0], {"__name__": "racks"}
    exec(text, names)
    fleet, rack = wireloom_fleet(names["app"]), names["Rack"]
    fleet.home.create(manifest(wireloom.Kind("example.com/v1", "Rack"), "r1", spec={"size": 42}))
    fleet.settle()
    assert fleet.home.get(rack, "r1", namespace="default").status.free_units == 42


def test_the_handlers_refuse_a_name_that_is_in_use_and_fill_in_a_size(wireloom_fleet):
    exec(blocks("admission.md", "python")[0], names := {})
    fleet = wireloom_fleet(names["app"], members=["edge1"], crds=[WIDGET_CRD])
    assert fleet.home.create(manifest(WIDGET, "blue"))["spec"] == {"size": 8}
    assert fleet.warnings == ["spec.size is not set, so it is 8"]
    with pytest.raises(wireloom.Forbidden, match="the name is in use in cluster mgmt"):
        fleet.cluster("edge1").create(manifest(WIDGET, "blue"))


def test_address_ranges_are_kept_apart_over_the_fleet(wireloom_fleet):
    exec(blocks("admission.md", "python")[1], names := {})
    fleet = wireloom_fleet(names["app"], members=["edge1"], crds=[crd(pool := names["POOL"])])
    fleet.home.create(manifest(pool, "a", spec={"vrf": "red", "cidr": "10.0.0.0/16"}))
    edge = fleet.cluster("edge1")
    other = edge.create(manifest(pool, "b", spec={"vrf": "red", "cidr": "10.1.0.0/24"}))
    edge.patch(other, {"spec": {"cidr": "10.1.0.0/16"}})
    with pytest.raises(wireloom.Forbidden, match="overlaps a pool in cluster mgmt"):
        edge.patch(other, {"spec": {"cidr": "10.0.0.0/8"}})


def test_an_enforced_model_keeps_an_odd_rack_out(wireloom_fleet):
    _, _, text = blocks("admission.md", "python")
    exec(text, names := {"__name__": "racks"})
    home, rack = wireloom_fleet(names["app"]).home, wireloom.Kind("example.com/v1", "Rack")
    home.create(manifest(rack, "even", spec={"units": 2}))
    with pytest.raises(wireloom.Forbidden, match="must be even"):
        home.create(manifest(rack, "odd", spec={"units": 3}))


def test_fragments_run_in_an_operator(wireloom_fleet):
    """From its first use of `ctx`, a fragment is the body of a reconciler."""
    app, bodies, ran = wireloom.App(), [], []

    @app.controller(WIDGET, reads=[POD])
    def widget(ctx, key):
        for body in bodies:
            exec(compile(ast.Module(body, []), "the manual", "exec"), names | {"ctx": ctx})
        ran.append(key.name)

    def uses_ctx(statement):
        return not isinstance(statement, ast.FunctionDef) and "ctx" in ast.unparse(statement)

    names = {"POD": POD, "WIDGET": WIDGET, "CONFIG_MAP": CONFIG_MAP, "widget": widget}
    exec("from wireloom import *; from pydantic import BaseModel, Field, SecretStr", names)
    for text in (text for page in FRAGMENTS for text in blocks(page, "python")):
        statements, names["app"] = ast.parse(text).body, app
        first = next((at for at, one in enumerate(statements) if uses_ctx(one)), len(statements))
        exec(compile(ast.Module(statements[:first], []), "the manual", "exec"), names)
        bodies.append(statements[first:])
    fleet = wireloom_fleet(app, crds=[WIDGET_CRD])
    fleet.home.create(manifest(WIDGET, "blue", spec={"size": 3}))
    fleet.settle()
    assert any(bodies)
    assert "blue" in ran


def test_the_first_test_of_the_reference_passes_and_fits_in_ten_lines(wireloom_fleet):
    [text], names = blocks("testing.md", "python"), {}
    assert len(text.splitlines()) <= 10
    exec(text, names)
    names["test_a_website_gets_a_deployment"](wireloom_fleet)


def test_an_api_server_accepts_its_objects(wireloom_fleet):
    operators = [folder.parent.name for folder in (ROOT / "operators").glob("*/app.py")]
    home = wireloom_fleet(crds=printed("crds", *operators, ROOT / "examples/bundle/bundle.py")).home
    texts = (text for page in PAGES if page.name not in TO_FOLLOW for text in blocks(page, "yaml"))
    objects = [one for text in texts for one in yaml.safe_load_all(text) if "apiVersion" in one]
    assert len(objects) >= len(operators)
    for obj in objects:
        namespace = obj["metadata"].get("namespace", "default")
        home.apply(manifest(NAMESPACE, namespace, None))
        home.dry_run(obj | {"metadata": obj["metadata"] | {"namespace": namespace}})
