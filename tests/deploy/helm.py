"""The real Helm, with none of the user's configuration."""

import json
import subprocess

import yaml
from support.api import EXAMPLE, ROOT
from support.deployed import printed

from wireloom.local.servers import programs

CHART = ROOT / "deploy/chart"
GATE = ROOT / "tests/deploy/gate.py"
OPERATORS = sorted(path.stem for path in (CHART / "generated/operators").iterdir())


class Helm:
    def __init__(self, folder, kubeconfig=None):
        self._environment = {"HOME": str(folder), "KUBECONFIG": str(kubeconfig or folder / "none")}

    def attempt(self, *args, values=None):
        command = [programs.find("helm"), *map(str, args), *(["--values=-"] if values else [])]
        text = json.dumps(values) if values else ""
        return subprocess.run(command, input=text, env=self._environment, capture_output=True, text=True)

    def __call__(self, *args, values=None):
        done = self.attempt(*args, values=values)
        assert done.returncode == 0, done.stdout + done.stderr
        assert "Warning" not in done.stderr  # as an API server gives for unknown fields and unsafe Pods
        return done.stdout

    def install(self, namespace, values=None, *flags, chart=CHART):
        """Or upgrade."""
        place = f"--namespace={namespace}", "--create-namespace"
        return self("upgrade", "--install", "wireloom", chart, *place, *flags, values=values)

    def sync(self, namespace, values=None, *flags, chart=CHART):
        """Applies what `helm template` prints, as a GitOps tool does. The namespace must exist."""
        command = [programs.find("kubectl"), "apply", "--filename=-", *flags]
        text = self.template(values, namespace, chart)
        done = subprocess.run(command, input=text, env=self._environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    def template(self, values=None, namespace="wireloom", chart=CHART):
        return self("template", "wireloom", chart, f"--namespace={namespace}", values=values)

    def render(self, values=None, namespace="wireloom"):
        return [one for one in yaml.load_all(self.template(values, namespace), yaml.CSafeLoader) if one]


def widget_app(namespace):
    """The values that the docs give for the example."""
    return {
        "names": ["widget.py"],
        "files": {"widget.py": EXAMPLE.read_text()},
        "crds": EXAMPLE.with_name("crd.yaml").read_text(),
        "rbac": yaml.safe_dump_all(printed("rbac", EXAMPLE, f"--secret-namespace={namespace}")),
    }


def gated_app(namespace, url):
    """The example, with an admission handler."""
    rbac = printed("rbac", EXAMPLE, GATE, f"--secret-namespace={namespace}", f"--webhook-url={url}")
    return {
        "names": ["widget.py", "gate.py"],
        "files": {path.name: path.read_text() for path in (EXAMPLE, GATE)},
        "crds": EXAMPLE.with_name("crd.yaml").read_text(),
        "rbac": yaml.safe_dump_all(rbac),
    }


def problems_gateway():
    return {
        "args": ["problems", "gateway", "--listen=0.0.0.0:8082"],
        "port": 8082,
        "servicePort": 80,
        "healthPath": "/healthz",
        "env": [{"name": "WIRELOOM_PROBLEMS_TOKEN", "value": "for-the-gateway"}],
        "rbac": yaml.safe_dump_all(printed("problems", "rbac", "gateway")),
    }
