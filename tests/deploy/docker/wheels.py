"""The wheels that a build without a network installs, packed again from this environment's libraries."""

import re
import subprocess
import sys
import zipfile
from importlib import metadata

from ..requirements import libraries_for

# Only their metadata is packed. They take long to copy and compile, and no role imports them.
_LEFT_EMPTY = {"asyncssh", "grpcio", "kubernetes", "paramiko", "py-rattler", "pyroute2"}
_LEFT_EMPTY |= {"invoke", "oauthlib", "pynacl", "requests"}  # which only those need


def download(requirements, folder):
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "download", "--dest", folder, *requirements], check=True)


def pack(requirements, folder):
    """All that these requirements bring, except Wireloom itself."""
    for name in libraries_for(requirements):
        package = metadata.distribution(name)
        tag = re.findall(r"^Tag: (\S+)", package.read_text("WHEEL"), re.MULTILINE)[-1]  # py3 follows py2
        files = (one for one in package.files if ".." not in one.parts and one.suffix != ".pyc")
        with zipfile.ZipFile(folder / f"{name.replace('-', '_')}-{package.version}-{tag}.whl", "w") as wheel:
            for file in files:
                if name not in _LEFT_EMPTY or file.parts[0].endswith(".dist-info"):
                    wheel.write(file.locate(), str(file))
