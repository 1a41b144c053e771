"""Clusters join through stand-ins for the clouds' plugins, under the manual's rules."""

import os

import pytest
import yaml
from support.fleet import token_of, unnamed_fleet
from support.kube.clouds import KUBECONFIGS, manual_rules
from support.kube.configs import PLANTED, kubeconfig, printing, script

from wireloom.fleet.registration.actions import PROBE_TIMEOUT

AWS, AZURE = "aws eks update-kubeconfig", "kubelogin convert-kubeconfig -l spn"


@pytest.mark.system  # The plugin must outlast registration's probe.
def test_a_slow_plugin_logs_in_once_and_a_failing_one_says_why(installation, tmp_path, monkeypatch):
    eks, aks = installation.servers["edge1"], installation.servers["edge2"]
    slowly = f'printf x >> "$0.runs"; sleep {PROBE_TIMEOUT + 0.2}'
    script(tmp_path / "aws", f"{slowly}\n{printing(token=token_of(eks))}")
    refusing = 'echo "AADSTS7000215: invalid secret $AZURE_CLIENT_SECRET" >&2; exit 1'
    checking = f'test "$AZURE_CLIENT_SECRET" = rotated || {{ {refusing}; }}'
    script(tmp_path / "kubelogin", f"{checking}\n{printing(token=token_of(aks))}")
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def rule(tool, server):
        return f"{server.url} {manual_rules()[tool].partition(' ')[2]}"

    def written(tool, server):
        cluster = yaml.safe_load(server.kubeconfig_for("admin"))["clusters"][0]["cluster"]
        return kubeconfig(cluster, {"exec": KUBECONFIGS[tool][1][0]}).decode()

    with unnamed_fleet(installation) as fleet:
        fleet.add("eks", written(AWS, eks))
        fleet.add("aks", written(AZURE, aks))
        installation.start_all(workers=0, allow_exec=f"{rule(AWS, eks)}\n{rule(AZURE, aks)}")

        assert fleet.error("aks", "exited with status 1").endswith("AADSTS7000215: invalid secret [redacted]")
        fleet.rotate("aks", written(AZURE, aks).replace(PLANTED, "rotated"))
        installation.wait_ready("aks")

        assert fleet.member("eks").identity  # from the moment that it is a member
        installation.wait_ready("eks")
        assert (tmp_path / "aws.runs").read_text() == "x"
        assert not any(PLANTED in process.output() for process in installation.processes)
