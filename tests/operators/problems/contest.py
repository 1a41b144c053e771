"""Everyone but the operator: the organisers, and an agent that writes as the original's does."""

import functools
import time
from datetime import UTC, datetime, timedelta

import orjson
import yaml
from wireloom.operators.apis.netcon.kinds import API_VERSION

from wireloom import Condition, Kind
from wireloom.kube.config.kubeconfig import load_home
from wireloom.kube.http.transport import Request, Transport

# Plain kinds, so that what the tests see does not depend on the operator's models.
PROBLEM = Kind(API_VERSION, "Problem")
LAB = Kind(API_VERSION, "ProblemEnvironment")
WORKER = Kind(API_VERSION, "Worker")
LEASE = Kind("coordination.k8s.io/v1", "Lease")
EVENT = Kind("v1", "Event")

NAMESPACE = "netcon"
AGENTS_FINALIZER = "problemenvironment.netcon.janog.gr.jp"
TOPOLOGY = {"topologyFile": {"configMapRef": {"name": "ospf", "key": "lab.yml"}}}


def name(obj):
    return obj["metadata"]["name"]


def names(objects):
    return sorted(map(name, objects))


def state(obj, condition):
    found = Condition.of(obj, condition)
    return found.status, found.reason


def ago(seconds):
    return (datetime.now(UTC) - timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


class Contest:
    def __init__(self, fleet):
        self.fleet = fleet
        self.api = fleet.home
        self.settle = functools.partial(fleet.settle, timeout=180)
        self.add_namespace(NAMESPACE)

    def add_namespace(self, namespace):
        self.api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})

    def create(self, kind, name, *, metadata=None, **parts):
        metadata = {"name": name, **({} if kind == WORKER else {"namespace": NAMESPACE}), **(metadata or {})}
        return self.api.create(
            {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, **parts}
        )

    def fresh(self, obj):
        kind = Kind(obj["apiVersion"], obj["kind"])
        return self.api.get(kind, name(obj), namespace=obj["metadata"].get("namespace", ""))

    def events(self, obj):
        """How often each type and reason was recorded."""
        counts = {}
        for event in self.api.list(EVENT):
            if event["involvedObject"].get("uid") == obj["metadata"]["uid"]:
                title = f"{event['type']} {event['reason']}"
                counts[title] = counts.get(title, 0) + event["count"]
        return counts

    def messages(self, obj):
        uid = obj["metadata"]["uid"]
        return [one["message"] for one in self.api.list(EVENT) if one["involvedObject"].get("uid") == uid]

    def problem(self, size, name="ospf", *, template=None, **metadata):
        spec = {"assignableReplicas": size, "template": {"spec": TOPOLOGY} | (template or {})}
        return self.create(PROBLEM, name, metadata=metadata, spec=spec)

    def resize(self, problem, size):
        self.api.patch(problem, {"spec": {"assignableReplicas": size}})

    def replicas(self, problem):
        return self.fresh(problem).get("status", {}).get("replicas", {})

    def lab(self, name="lab", *, metadata=None, **spec):
        return self.create(LAB, name, metadata=metadata, spec=TOPOLOGY | spec)

    def labs(self):
        return self.api.list(LAB, namespace=NAMESPACE)

    def mark(self, obj, **conditions):
        marks = [
            Condition(type=type, status=value, reason="AdminUpdated") for type, value in conditions.items()
        ]
        return self.api.patch_status(obj, conditions=marks)

    def worker(self, name="w1", cpu="10", memory="30", *, disabled=False, labels=None):
        """One whose agent is running, with a Lease that outlasts the test."""
        worker = self.create(WORKER, name, metadata={"labels": labels}, spec={"disableSchedule": disabled})
        self.heartbeat(name)
        return self.report_load(worker, cpu, memory)

    def heartbeat(self, name, *, age=0, duration=3600, namespace=NAMESPACE):
        spec = {"holderIdentity": name, "renewTime": ago(age), "leaseDurationSeconds": duration}
        metadata = {"name": name, "namespace": namespace}
        return self.api.apply(
            {"apiVersion": LEASE.api_version, "kind": "Lease", "metadata": metadata, "spec": spec}
        )

    def report_load(self, worker, cpu, memory):
        info = {"hostname": name(worker), "externalIPAddress": "192.0.2.7", "externalPort": 2222}
        return self._put_status(
            worker, workerInfo=info | {"cpuUsedPercent": cpu, "memoryUsedPercent": memory}
        )

    def report_containers(self, lab, *readiness):
        same = {"image": "alpine", "containerID": "c0ffee", "managementIPAddress": "100.64.0.2/10"}
        containers = [
            same | {"name": f"node{n}", "containerName": f"clab-{name(lab)}-node{n}", "ready": ready}
            for n, ready in enumerate(readiness)
        ]
        return self._put_status(lab, containers=containers)

    def adopt(self, lab):
        """Add the agent's finalizer."""
        lab = self.fresh(lab)
        lab["metadata"]["finalizers"] = [AGENTS_FINALIZER]
        return self._put(lab)

    def ready_pool(self, size, name="ospf"):
        self.worker()
        problem = self.problem(size, name)
        self.settle()
        for lab in self.labs():
            self.report_containers(lab, True)
        self.settle()
        return problem

    def kubeconfig_under(self, manifests, file):
        """Apply printed roles, and write a kubeconfig that has only their service account's token."""
        [account] = [one["metadata"] for one in manifests if one["kind"] == "ServiceAccount"]
        self.add_namespace(account["namespace"])
        for manifest in manifests:
            self.api.apply(manifest)
        path = f"/api/v1/namespaces/{account['namespace']}/serviceaccounts/{account['name']}/token"
        config = yaml.safe_load(self.fleet.kubeconfig().read_text())
        config["users"][0]["user"] = {"token": self._send("POST", path, {"spec": {}})["status"]["token"]}
        file.write_text(yaml.safe_dump(config))
        return file

    def _put_status(self, obj, **fields):
        obj = self.fresh(obj)
        return self._put(obj | {"status": obj.get("status", {}) | fields}, "/status")

    def _put(self, obj, subresource=""):
        """The whole object, less what is empty, as Go writes it."""
        namespace = obj["metadata"].get("namespace")
        place = f"{f'namespaces/{namespace}/' if namespace else ''}{obj['kind'].lower()}s/{name(obj)}"
        return self._send("PUT", f"/apis/{API_VERSION}/{place}{subresource}", _omit_empty(obj))

    def _send(self, method, path, body):
        reply = self._transport.send(Request(method, path, orjson.dumps(body)), time.monotonic() + 30)
        assert reply.ok, reply.body
        return orjson.loads(reply.body)

    @functools.cached_property
    def _transport(self):
        return Transport(load_home(str(self.fleet.kubeconfig()), None))


def _omit_empty(value):
    if isinstance(value, list):
        return [_omit_empty(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: _omit_empty(part)
        for key, part in value.items()
        if part not in ([], {}) and (key, part) != ("workerName", "")
    }
