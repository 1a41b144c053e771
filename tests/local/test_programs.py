"""Fetching, from a conda channel in a temporary folder."""

import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from rattler import Subdir

from wireloom.local import cache_folder, find
from wireloom.local.servers import programs
from wireloom.model.errors import UsageError, WireloomError

SCRIPT = b"#!/bin/sh\necho fetched\n"


def publish(channel, version):
    """Make `channel` hold one etcd package, and return its file."""
    subdir = str(Subdir.current())
    record = {"name": "etcd", "version": version, "build": "0", "build_number": 0, "subdir": subdir}
    paths = {"paths_version": 1, "paths": [{"_path": "bin/etcd", "path_type": "hardlink"}]}
    files = {
        "info/index.json": json.dumps(record).encode(),
        "info/paths.json": json.dumps(paths).encode(),
        "bin/etcd": SCRIPT,
    }
    for folder in (channel / subdir, channel / "noarch"):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "repodata.json").write_text('{"packages": {}}')
    package = channel / subdir / f"etcd-{version}-0.tar.bz2"
    with tarfile.open(package, "w:bz2") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755
            archive.addfile(member, io.BytesIO(content))
    record["sha256"] = hashlib.sha256(package.read_bytes()).hexdigest()
    (channel / subdir / "repodata.json").write_text(json.dumps({"packages": {package.name: record}}))
    return package


@pytest.fixture
def channel(tmp_path, monkeypatch):
    """An empty channel, on a machine with no programs and no cache."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(programs, "CHANNEL", (tmp_path / "channel").as_uri())
    return tmp_path / "channel"


def test_a_program_on_path_is_used_as_it_is(channel, tmp_path):
    (tmp_path / "etcd").touch(mode=0o755)
    assert find("etcd") == tmp_path / "etcd"
    assert not cache_folder().exists()


def test_a_program_is_fetched_once_and_says_so_on_stderr(channel, capfd):
    package = publish(channel, "3.4.16")
    program = find("etcd")
    assert subprocess.check_output([program]) == b"fetched\n"
    out, err = capfd.readouterr()
    assert (out, err.count("Fetching etcd")) == ("", 1)

    package.unlink()
    assert find("etcd") == program
    assert capfd.readouterr() == ("", "")


def test_processes_that_ask_at_once_share_one_fetch(channel):
    publish(channel, "3.4.16")
    code = f"import {programs.__name__} as p; p.CHANNEL = {programs.CHANNEL!r}; print(p.find('etcd'))"
    askers = [
        subprocess.Popen(
            [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        for _ in range(3)
    ]
    outs, errs = zip(*(asker.communicate() for asker in askers), strict=True)
    assert set(outs) == {f"{find('etcd')}\n"}
    assert "".join(errs).count("Fetching etcd") == 1


def test_an_interrupted_fetch_is_not_trusted(channel, monkeypatch):
    def interrupted(*_, prefix, **__):
        (prefix / "bin").mkdir(parents=True)
        (prefix / "bin" / "etcd").write_bytes(SCRIPT[:5])
        raise KeyboardInterrupt

    publish(channel, "3.4.16")
    with monkeypatch.context() as patch:
        patch.setattr("wireloom.local.servers.conda.install", interrupted)
        with pytest.raises(KeyboardInterrupt):
            find("etcd")
    assert find("etcd").read_bytes() == SCRIPT


def test_a_broken_download_is_explained_and_can_be_retried(channel):
    publish(channel, "3.4.16").write_bytes(b"not a package")
    with pytest.raises(WireloomError, match=r"cannot fetch etcd .* put it on PATH"):
        find("etcd")
    publish(channel, "3.4.16")
    assert os.access(find("etcd"), os.X_OK)


def test_a_platform_without_the_pinned_version_is_explained(channel):
    publish(channel, "2.0.0")
    with pytest.raises(WireloomError, match=r"no build of etcd 3.* put it on PATH"):
        find("etcd")


def test_a_cache_that_cannot_be_written_is_explained(channel, tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(WireloomError, match="Set XDG_CACHE_HOME"):
        find("etcd")


def test_only_known_programs_are_fetched():
    with pytest.raises(UsageError, match="kube-apiserver"):
        find("nginx")


@pytest.mark.parametrize(("system", "folder"), [("linux", ".cache"), ("darwin", "Library/Caches")])
def test_the_cache_follows_the_systems_convention(system, folder, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", "")
    monkeypatch.setattr(sys, "platform", system)
    assert cache_folder() == Path.home() / folder / "wireloom"
