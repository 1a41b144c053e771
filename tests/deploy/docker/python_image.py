"""A stand-in for Docker's `python` image: a small Debian, made of the packages that this machine has.

Its pip and apt are real. They install from folders in the image, which have what our Dockerfiles ask for.
"""

import hashlib
import io
import os
import re
import subprocess
import sys
import sysconfig
import tarfile
import tomllib
from pathlib import Path

from support.api import ROOT
from support.system.images import PATH
from support.system.programs import needs

from wireloom.local.node import images

from . import wheels

# The wheels are of the tests' own Python, so Debian must have the same one.
_PYTHON = f"python{sysconfig.get_python_version()}"
_PACKAGES = ["apt", "netbase", "passwd", "tzdata", f"{_PYTHON}-venv"]
_PACKAGES += ["mawk", "python3-distutils"]  # Others depend on these under virtual names.
_FOR_APT = ["dnsmasq-base", "ipxe"]
_UNUSED = re.compile(r"/usr/share/(doc|info|locale|man)/|.*/gconv/")
_FIELDS = "${Package}\t${Essential}\t${Pre-Depends},${Depends}\n"

needs_debian = needs("apt-get", "dpkg-query", f"/usr/share/doc/{_PYTHON}-venv", "/usr/lib/ipxe", "dnsmasq")


def python_image(name, folder, more_requirements):
    """`folder` is for downloads."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheels.download(project["build-system"]["requires"], folder)
    wheels.pack(["wireloom[all]", *more_requirements], folder)
    subprocess.run(["apt-get", "download", "-qq", *_FOR_APT], cwd=folder, check=True, capture_output=True)
    packages = sorted(_with_dependencies(_PACKAGES + _FOR_APT) - set(_FOR_APT))
    files = {f"srv/packages/{path.name}": path.read_bytes() for path in folder.iterdir()} | {
        "srv/packages/Packages": "".join(map(_index_entry, folder.glob("*.deb"))).encode(),
        "etc/apt/sources.list": b"deb [trusted=yes] file:/srv/packages ./\n",
        "etc/pip.conf": b"[global]\nno-index = true\nfind-links = /srv/packages\n",
        "etc/passwd": Path("/usr/share/base-passwd/passwd.master").read_bytes(),
        "etc/group": Path("/usr/share/base-passwd/group.master").read_bytes(),
        "var/lib/dpkg/status": _output("dpkg-query", "--status", *packages).encode(),
    }
    additions = images.tar(files, links={"usr/local/bin/python": f"/usr/bin/{_PYTHON}"})
    return images.archive([name], [_layer(packages), additions], Env=[f"{PATH}:/sbin"])


def _output(*command):
    return subprocess.check_output(command, text=True)


def _with_dependencies(names):
    """And with the essential packages, on which Debian's depend without saying so."""
    wanted, depends = list(names), {}
    for line in _output("dpkg-query", "--show", f"--showformat={_FIELDS}").splitlines():
        name, essential, needed = line.split("\t")
        depends[name] = re.findall(r"(?:^|[,|] ?)([\w.+-]+)", needed)
        if essential == "yes":
            wanted.append(name)
    for name in wanted:  # which grows
        wanted += (one for one in depends[name] if one in depends and one not in wanted)
    return set(wanted)


def _layer(packages):
    """With the files' times, by which Python trusts what it has compiled."""
    listed = {
        line for line in _output("dpkg-query", "--listfiles", *packages).splitlines() if line[:1] == "/"
    }
    listed |= {str(path) for path in Path("/usr/lib", _PYTHON).rglob(f"*.{sys.implementation.cache_tag}.pyc")}
    # Debian's lists say /bin where the file is in /usr/bin, to which that is a link.
    paths = {Path(name).parent.resolve() / Path(name).name for name in listed if not _UNUSED.match(name)}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as writer:
        for path in sorted(filter(os.path.lexists, paths - {Path("/")})):
            writer.add(path, recursive=False)
    return packed.getvalue()


def _index_entry(deb):
    content = deb.read_bytes()
    where = f"Filename: ./{deb.name}\nSize: {len(content)}\nSHA256: {hashlib.sha256(content).hexdigest()}\n"
    return f"{_output('dpkg-deb', '--field', deb)}{where}\n"
