"""Where the servers' programs are: on PATH, or else fetched once into the user's cache folder."""

import contextlib
import fcntl
import os
import platform
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from ...model.errors import UsageError, WireloomError

CHANNEL = "conda-forge"

# Program: its package, and the release series that we test with.
PACKAGES = {
    "coredns": ("coredns", "1"),
    "docker-compose": ("docker-compose", "5"),
    "etcd": ("etcd", "3"),
    "helm": ("kubernetes-helm", "4"),
    "kube-apiserver": ("kubernetes-server", "1.34"),
    "kube-controller-manager": ("kubernetes-server", "1.34"),
    "kube-proxy": ("kubernetes-server", "1.34"),
    "kube-scheduler": ("kubernetes-server", "1.34"),
    "kubectl": ("kubernetes-client", "1.34"),
    "kubelet": ("kubernetes-server", "1.34"),
    "redis-server": ("redis-server", "8.8"),
    "valkey-server": ("valkey-server", "9"),
}


def cache_folder() -> Path:
    """Wireloom's folder among the user's caches. It may not exist yet."""
    chosen = Path(os.environ.get("XDG_CACHE_HOME", ""))
    if chosen.is_absolute():  # The XDG specification says to ignore a relative path.
        return chosen / "wireloom"
    return Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache") / "wireloom"


def find(name: str) -> Path:
    """The path of one of the programs in `PACKAGES`, fetching it if this machine does not have it."""
    if name not in PACKAGES:
        raise UsageError(f"{name!r} is not a program that Wireloom fetches: those are {', '.join(PACKAGES)}")
    if on_path := shutil.which(name):
        return Path(on_path).absolute()
    package, version = PACKAGES[name]
    home = cache_folder() / "programs" / f"{package}-{version}-{platform.machine()}"
    program = home / "prefix" / "bin" / name
    # Packages have their location written into them, so they cannot be renamed into place when whole.
    marker = home / "complete"

    def fetched() -> bool:
        return marker.exists() and program.exists()

    try:
        if not fetched():
            with _locked(home):
                if not fetched():
                    marker.unlink(missing_ok=True)
                    _fetch(name, f"{package} {version}.*", home)
                    marker.touch()
    except OSError as error:
        raise WireloomError(
            f"cannot keep {name} in {cache_folder()}: {error.strerror or error}. "
            f"Set XDG_CACHE_HOME to a folder that you can write to, or put {name} on PATH."
        ) from None
    return program


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _fetch(name: str, spec: str, home: Path) -> None:
    from . import conda  # Slow to import, and needed once in a machine's life.

    prefix, downloads = home / "prefix", home / "downloads"
    for interrupted in (prefix, downloads):
        shutil.rmtree(interrupted, ignore_errors=True)
    try:
        conda.install(name, spec, channel=CHANNEL, prefix=prefix, downloads=downloads)
    finally:
        shutil.rmtree(downloads, ignore_errors=True)
