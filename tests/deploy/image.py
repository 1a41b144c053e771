"""Stand-ins for the Dockerfile's image and for Redis's, made of this machine's programs."""

import importlib.util
import io
import marshal
import shutil
import sys
import sysconfig
import tarfile
import tomllib
import zoneinfo
from importlib import metadata
from pathlib import Path

from support.api import ROOT
from support.system.images import PATH, libraries

from wireloom.local.node import images
from wireloom.local.servers import programs

from .requirements import libraries_for

_HOME = f"usr/local/lib/python{sysconfig.get_python_version()}"
_SITE = "opt/wireloom"
_UNUSED_MODULES = {"test", "site-packages", "dist-packages", "ensurepip", "idlelib", "lib2to3", "tkinter"}
_UNUSED_PACKAGES = {"kubernetes", "py-rattler"}  # 200 MB, for auth-providers and for fetching servers
_PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
_COMMAND = b"#!/usr/local/bin/python\nfrom wireloom.cli import main\nmain()\n"


def wireloom_image(name):
    files = {"usr/local/bin/python": Path(sys.executable).resolve(), **_standard_library(), **_packages()}
    files |= _libraries_of(files["usr/local/bin/python"], *(p for p in files.values() if p.suffix == ".so"))
    utc = next(path for folder in zoneinfo.TZPATH if (path := Path(folder, "UTC")).exists())  # for kombu
    ours = {"usr/local/bin/wireloom": _COMMAND, str(utc)[1:]: utc.read_bytes(), **_source()}
    environment = [PATH, "PYTHONHOME=/usr/local", f"PYTHONPATH=/{_SITE}"]
    return _image(name, _layer(files), images.tar(ours, links={}), Env=environment, User="1000:1000")


def redis_image(name):
    server = programs.find("redis-server").resolve()
    files = {"usr/bin/redis-server": server, "usr/bin/redis-cli": server.with_name("redis-cli")}
    return _image(name, _layer(files | _libraries_of(*files.values())), Env=[PATH])


def _image(name, *layers, **runs_with):
    return images.archive([name], [images.busybox_layer(Path(shutil.which("busybox"))), *layers], **runs_with)


def _layer(files):
    """With the files' times, by which Python trusts what it has compiled."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as writer:
        for name, path in files.items():
            entry, stat = tarfile.TarInfo(name), path.stat()
            entry.size, entry.mtime, entry.mode = stat.st_size, int(stat.st_mtime), 0o755
            with path.open("rb") as content:
                writer.addfile(entry, content)
    return packed.getvalue()


def _libraries_of(*binaries):
    found = libraries(*binaries).values()
    return {str(path)[1:] if path.name.startswith("ld-") else f"usr/lib/{path.name}": path for path in found}


def _standard_library():
    root = Path(sysconfig.get_path("stdlib"))
    tops = [top for top in root.iterdir() if top.name not in _UNUSED_MODULES and "config-" not in top.name]
    paths = (path for top in tops for path in (top, *top.rglob("*")))
    return {f"{_HOME}/{p.relative_to(root)}": p for p in paths if p.is_file() and ".opt-" not in p.name}


def _packages():
    """All that `wireloom[all]` brings."""
    files = {
        f"{_SITE}/{one}": Path(one.locate())
        for name in libraries_for(["wireloom[all]"], without=_UNUSED_PACKAGES)
        for one in metadata.files(name)
        if ".." not in one.parts
    }
    compiled = importlib.util.cache_from_source
    files |= {compiled(name): Path(compiled(path)) for name, path in files.items() if path.suffix == ".py"}
    return {name: path for name, path in files.items() if path.is_file()}


def _source():
    """Laid out as installed, and compiled once instead of in each Pod."""
    installed = metadata.distribution("wireloom")
    files = {
        f"{_SITE}/wireloom-0.dist-info/METADATA": f"Name: wireloom\nVersion: {installed.version}\n".encode(),
        f"{_SITE}/wireloom-0.dist-info/entry_points.txt": installed.read_text("entry_points.txt").encode(),
    }
    for package, folder in _PROJECT["tool"]["setuptools"]["package-dir"].items():
        for path in (ROOT / folder).rglob("*"):
            if path.is_file() and "__pycache__" not in path.parts:
                name = f"{_SITE}/{package.replace('.', '/')}/{path.relative_to(ROOT / folder)}"
                files[name] = source = path.read_bytes()
                if path.suffix == ".py":
                    header = importlib.util.MAGIC_NUMBER + b"\1\0\0\0" + importlib.util.source_hash(source)
                    code = compile(source, f"/{name}", "exec", dont_inherit=True)
                    files[importlib.util.cache_from_source(name)] = header + marshal.dumps(code)
    return files
