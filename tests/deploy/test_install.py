"""Wireloom as users get it: installed in a new venv, away from the checkout."""

import os
import shutil
import subprocess
import sys
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest
from support.api import EXAMPLE, ROOT
from support.system.programs import needs

pytestmark = pytest.mark.system

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


def run(*command, cwd):
    # A git hook's variables would lead git to the checkout, and PYTHONPATH might lead Python there.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment.pop("PYTHONPATH", None)
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process would compile every library anew
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """A copy of the working tree as it is now, so that building leaves nothing in the checkout."""
    ignored = [Path(line).name for line in (ROOT / ".gitignore").read_text().split()]
    copy = tmp_path_factory.mktemp("tree") / "wireloom"
    return shutil.copytree(ROOT, copy, symlinks=True, ignore=shutil.ignore_patterns(".git", *ignored))


@pytest.fixture(scope="module")
def wheel(tree, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(*PIP, "wheel", "--no-deps", tree, cwd=folder)
    (built,) = folder.glob("*.whl")
    return built


def install(requirement, folder):
    """Returns what Wireloom then consists of."""
    pip = [*PIP, "--python", folder / "venv/bin/python"]
    run(*pip, "uninstall", "--yes", "wireloom", cwd=folder)
    run(*pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", requirement, cwd=folder)
    where = run(folder / "venv/bin/python", "-c", "import wireloom; print(wireloom.__path__[0])", cwd=folder)
    assert where.startswith(str(folder))
    files = (path for path in Path(where.strip()).rglob("*") if "__pycache__" not in path.parts)
    return {path: path.read_bytes() for path in files if path.is_file()}


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """The folder of a new venv, and what the wheel put there."""
    folder = tmp_path_factory.mktemp("installed")
    venv.create(folder / "venv", symlinks=True)
    return folder, install(wheel, folder)


def test_the_wheel_has_one_top_level_name(wheel):
    with zipfile.ZipFile(wheel) as archive:
        tops = {name.partition("/")[0] for name in archive.namelist()}
    assert {top for top in tops if not top.endswith(".dist-info")} == {"wireloom"}


def test_the_wheel_holds_every_module_and_lua_script_and_the_example(wheel, tree):
    folders = tomllib.loads((tree / "pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"]
    sources = {
        f"{package.replace('.', '/')}/{path.relative_to(tree / folder)}"
        for package, folder in folders.items()
        for path in (tree / folder).rglob("*")
        if path.suffix in (".py", ".lua", ".yaml", ".typed", ".html", ".css", ".js")
    }
    assert {"wireloom/store/lua/workqueue/claim.lua", "wireloom/examples/widget/crd.yaml"} <= sources
    with zipfile.ZipFile(wheel) as archive:
        assert sources - set(archive.namelist()) == set(), "add their packages to pyproject.toml"
        assert archive.read("wireloom/examples/widget/widget.py") == EXAMPLE.read_bytes()


def test_the_demo_passes_from_the_wheel(installed):
    folder, _ = installed
    assert "Every step passed" in run(folder / "venv/bin/wireloom", "demo", "--once", cwd=folder)


@needs("git")
def test_a_git_url_gives_the_same_as_the_wheel_with_the_extras(installed, tree):
    folder, from_the_wheel = installed
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    run("git", "init", cwd=tree)
    run("git", "add", ".", cwd=tree)
    run("git", *author, "commit", "--message", "Copy the working tree", cwd=tree)

    url = tree.as_uri().replace("file://", "git+file://localhost")  # Older pips insist on a host.
    assert install(f"wireloom[all] @ {url}", folder) == from_the_wheel
    run(folder / "venv/bin/python", "-c", "import asyncssh, grpc, paramiko", cwd=folder)
    assert "kind: CustomResourceDefinition" in run(folder / "venv/bin/wireloom", "crds", "labs", cwd=folder)
