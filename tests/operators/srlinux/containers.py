"""Plays the containers that `exec` reaches, for tests that have no kubelet."""

import shlex
import subprocess
import textwrap

from .device import CHECKPOINT, HOST_KEYS, LISTING

STATE = "info from state system app-management application mgmt_server state"
SCRATCH = "/tmp/default-config.cli"
KEY, CERTIFICATE = (
    f"-----BEGIN {label}-----\nc2VjcmV0\n-----END {label}-----" for label in ("PRIVATE KEY", "CERTIFICATE")
)


class Container:
    """`faults` maps the start of a command to a function that is called once, for (status, out, err)."""

    def __init__(self):
        self.heard, self.checkpoints, self.faults = [], [], {}
        self.candidate, self.saved = [], []
        self.scratch = ""
        self.stage, self.host_keys = "loaded initial configuration", HOST_KEYS

    @property
    def loads(self):
        return [line for line in self.heard if line.startswith(("source", "load"))]

    def run(self, words, stdin=b""):
        match words:
            case ["cat", "/etc/opt/srlinux/devices/app_ephemeral.mgmt_server.ready_for_config"]:
                status, out, err = 0, self.stage, ""
            case ["sh", "-c", script] if "ssh_host_" in script:
                status, out, err = 1, self.host_keys, "cat: /etc/sr_ssh: No such file or directory"
            case ["sh" | "rm", _, script] if SCRATCH in script:
                status, out, err, self.scratch = 0, "", "", stdin.decode()
            case ["su", "-s", "/bin/bash", "admin", "-c", script]:
                status, out, err = self._sr_cli(*shlex.split(script))
        return subprocess.CompletedProcess(words, status, out.encode(), err.encode())

    def _sr_cli(self, program, options, line):
        assert program == "/opt/srlinux/bin/sr_cli"
        self.heard.append(line)
        if line.startswith(("source", "load", "commit", "discard")) and "e" not in options:
            return 1, "", "Parsing error: Unknown token"
        if line == f"source {SCRATCH}":
            self.candidate.append(self.scratch)
            if "unknown" in self.scratch:
                return 1, "", f"Parsing error: Unknown token in {self.scratch}"
        elif line.startswith(("source", "load")):  # The lines before a bad one reach the candidate too.
            self.candidate.append(line)
        if fault := next((start for start in self.faults if line.startswith(start)), None):
            return self.faults.pop(fault)()
        if line == "commit save":
            self.saved += self.candidate
        if line in ("commit save", "discard now"):
            self.candidate = []
        if line == CHECKPOINT:
            self.checkpoints.append("initial")
        listing = "".join(f"checkpoint 0 {{\n    name {name}\n}}\n" for name in self.checkpoints)
        answers = {
            LISTING: listing,
            STATE: "state running\n",
            "diff": "".join(self.candidate),
            "tools system tls generate-self-signed": textwrap.indent(
                f"/system/tls:\n{KEY}\n{CERTIFICATE}", "  "
            ),
        }
        return 0, answers.get(line, ""), ""
