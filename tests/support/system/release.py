"""The first release, installed from this repository's history and run in processes of its own."""

import os
import subprocess
import sys

import pytest
from support.api import ROOT

from wireloom.local import Process

COMMIT = "1efba38b698fc8737d623ad46315d2ef53e06a68"


class Release:
    """It is installed into `folder`, and uses the libraries of the tests' own environment."""

    def __init__(self, folder):
        self.site, source = folder / "site", folder / "source.tar"
        # A git hook's variables could lead git to another repository.
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        git = ["git", "-C", ROOT]
        if subprocess.run([*git, "cat-file", "-e", COMMIT], env=env, capture_output=True).returncode:
            pytest.skip(f"needs the commit {COMMIT[:7]}: use a clone with the whole history")
        _run([*git, "archive", "--prefix=wireloom/", f"--output={source}", COMMIT], env=env)
        _run([sys.executable, "-m", "pip", "install", "--no-deps", f"--target={self.site}", source], env=env)

    def start(self, installation, role, *args, **options):
        name, folder = f"released-{role}", installation.folder
        env = self._environment(installation, **options)
        process = Process(name, self._command(role, *args), env=env, log=folder / f"{name}.log", grace=30)
        installation.processes.append(process)
        return process

    def cli(self, installation, *args):
        return _run(self._command(*args), env=self._environment(installation))

    def _command(self, *args):
        return [sys.executable, self.site / "bin/wireloom", *args]

    def _environment(self, installation, **options):
        return installation.environment(**options) | {"PYTHONPATH": str(self.site)}


def _run(command, env):
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
