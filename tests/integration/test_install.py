"""Wireloom as users get it: installed in a new venv, away from the checkout."""

import os
import shutil
import subprocess
import sys
import tomllib
import venv
import zipfile

import pytest
from support.api import EXAMPLE, ROOT

pytestmark = pytest.mark.install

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
def repository(tmp_path_factory):
    """A repository of the working tree as it is now, so that building leaves nothing in the checkout."""
    copy = tmp_path_factory.mktemp("repository")
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run("git", *author, "commit", "--message", "Copy the working tree", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(*PIP, "wheel", "--no-deps", repository, cwd=folder)
    (built,) = folder.glob("*.whl")
    return built


def install_and_run_the_demo(requirement, folder):
    venv.create(folder / "venv", symlinks=True)
    programs = folder / "venv/bin"
    options = ["--no-compile", "--constraint", ROOT / "constraints.txt"]
    run(*PIP, "--python", programs / "python", "install", *options, requirement, cwd=folder)
    where = run(programs / "python", "-c", "import wireloom; print(wireloom.__file__)", cwd=folder)
    assert where.startswith(str(folder))
    assert "Every step passed" in run(programs / "wireloom", "demo", "--once", cwd=folder)


def test_the_wheel_has_one_top_level_name(wheel):
    with zipfile.ZipFile(wheel) as archive:
        tops = {name.partition("/")[0] for name in archive.namelist()}
    assert {top for top in tops if not top.endswith(".dist-info")} == {"wireloom"}


def test_the_wheel_holds_every_module_and_lua_script_and_the_example(wheel, repository):
    folders = tomllib.loads((repository / "pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"]
    sources = {
        f"{package.replace('.', '/')}/{path.relative_to(repository / folder)}"
        for package, folder in folders.items()
        for path in (repository / folder).rglob("*")
        if path.suffix in (".py", ".lua", ".yaml", ".typed")
    }
    assert {"wireloom/store/lua/claim.lua", "wireloom/examples/widget/crd.yaml"} <= sources
    with zipfile.ZipFile(wheel) as archive:
        assert sources - set(archive.namelist()) == set(), "add their packages to pyproject.toml"
        assert archive.read("wireloom/examples/widget/widget.py") == EXAMPLE.read_bytes()


def test_the_demo_passes_when_installed_from_the_wheel(wheel, tmp_path):
    install_and_run_the_demo(wheel, tmp_path)


def test_the_demo_passes_when_installed_from_a_git_url(repository, tmp_path):
    url = repository.as_uri().replace("file://", "git+file://localhost")  # Older pips insist on a host.
    install_and_run_the_demo(f"wireloom[all] @ {url}", tmp_path)
