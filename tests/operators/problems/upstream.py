"""The original's interface, stated as facts so that the tests need none of its files.

If its CRDs and samples are at hand, under WIRELOOM_TEST_COMPAT, they are tested too.
"""

import yaml
from support.deployed import COMPAT

GROUP, VERSION = "netcon.janog.gr.jp", "v1alpha1"
FOLDER = COMPAT / "problems"

# A dict is an object, a list holds the type of its items, and * marks a required field.
MAP = "map of strings"
_FILE = {"configMapRef*": {"name*": "string", "key*": "string"}}
_EXPRESSION = {"key*": "string", "operator*": "string", "values": ["string"]}
_LAB = {
    "topologyFile*": _FILE,
    "configFiles": [_FILE],
    "workerName": "string",
    "workerSelectors": [{"matchLabels": MAP, "matchExpressions": [_EXPRESSION]}],
}


def _required(type, names):
    return {f"{name}*": type for name in names.split()}


_CONDITION = _required("string", "type status reason message lastTransitionTime") | {
    "observedGeneration": "integer"
}
_CONTAINER = _required("string", "name image containerID containerName managementIPAddress") | {
    "ready*": "boolean"
}
_INFO = _required("string", "hostname externalIPAddress cpuUsedPercent memoryUsedPercent") | {
    "externalPort*": "integer"
}

FIELDS = {
    "Problem": {
        "spec": {"assignableReplicas*": "integer", "template*": {"metadata": {}, "spec": _LAB}},
        "status": {"replicas*": _required("integer", "total scheduled assignable assigned")},
    },
    "ProblemEnvironment": {
        "spec": _LAB,
        "status": {"password": "string", "conditions": [_CONDITION], "containers": [_CONTAINER]},
    },
    "Worker": {
        "spec": {"disableSchedule*": "boolean"},
        "status": {"conditions": [_CONDITION], "workerInfo*": _INFO},
    },
}
_NAMING = {
    "Problem": ("Namespaced", ["p", "prob"]),
    "ProblemEnvironment": ("Namespaced", ["pe", "probenv"]),
    "Worker": ("Cluster", []),
}


def _schema(shape):
    if isinstance(shape, list):
        return {"type": "array", "items": _schema(shape[0])}
    if isinstance(shape, dict):
        return {
            "type": "object",
            "properties": {name.rstrip("*"): _schema(part) for name, part in shape.items()},
            "required": [name[:-1] for name in shape if name.endswith("*")],
        }
    return {"type": "object", "additionalProperties": {"type": "string"}} if shape == MAP else {"type": shape}


def _crd(kind):
    (scope, short_names), plural = _NAMING[kind], f"{kind.lower()}s"
    version = {"name": VERSION, "served": True, "storage": True, "subresources": {"status": {}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": scope,
            "names": {"kind": kind, "plural": plural, "shortNames": short_names},
            "versions": [version | {"schema": {"openAPIV3Schema": _schema(FIELDS[kind])}}],
        },
    }


def _sample(kind, **parts):
    metadata = {"name": "ospf-basics", "namespace": "netcon"}  # even on a Worker, which has none
    return {"apiVersion": f"{GROUP}/{VERSION}", "kind": kind, "metadata": metadata, **parts}


def _documents(folder):
    files = sorted((FOLDER / folder).glob("*.yaml"))
    return [one for file in files for one in yaml.safe_load_all(file.read_text()) if one]


_TOPOLOGY = {"topologyFile": {"configMapRef": {"name": "ospf-basics", "key": "lab.yml"}}}

CRDS = {"stated": [_crd(kind) for kind in FIELDS]}
SAMPLES = {
    "stated": [
        _sample("Problem", spec={"assignableReplicas": 2, "template": {"spec": _TOPOLOGY}}),
        _sample("ProblemEnvironment", spec=_TOPOLOGY),
        _sample("Worker"),
    ]
}
if FOLDER.is_dir():
    CRDS["published"] = _documents("crds")
    SAMPLES["published"] = [one for one in _documents("samples") if one["kind"] in FIELDS]
