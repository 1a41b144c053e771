"""The official package's models, wherever a manifest, an object, an owner or a patch goes."""

import re
from pathlib import Path
from typing import Any

import pytest
from kubernetes import client as k8s
from kubernetes.aio import client as aio
from support.api import SECRET
from support.kube.configs import PLANTED
from support.rig import widget_operator

from wireloom import Client, Condition, Kind, Metadata, Model, NotFound, Resource, UsageError
from wireloom.model.events import EVENT
from wireloom.model.typed.resources import as_object

DEPLOYMENT = Kind("apps/v1", "Deployment")


@pytest.fixture
def client(home):
    with Client(home.server.kubeconfig) as opened:
        yield opened


def template():
    probe = k8s.V1Probe(_exec=k8s.V1ExecAction(command=["true"]))
    container = k8s.V1Container(name="main", image="web:1", liveness_probe=probe)
    return k8s.V1PodTemplateSpec(
        metadata=k8s.V1ObjectMeta(labels={"a": "b"}), spec=k8s.V1PodSpec(containers=[container])
    )


@pytest.mark.system
def test_models_go_wherever_dicts_do(client, home):
    metadata = k8s.V1ObjectMeta(name="web", namespace=home.namespace)
    client.create(k8s.V1ConfigMap(metadata=metadata, data={"a": "1", "b": "2"}))
    [owner] = k8s.CoreV1Api(client.api_client()).list_namespaced_config_map(home.namespace).items
    assert owner.kind is None
    assert client.patch(owner, k8s.V1ConfigMap(data={"b": "3"}))["data"] == {"a": "1", "b": "3"}

    spec = k8s.V1DeploymentSpec(selector=k8s.V1LabelSelector(match_labels={"a": "b"}), template=template())
    model = k8s.V1Deployment(metadata=metadata, spec=spec)
    assert client.dry_run(model)["spec"]["replicas"] == 1
    stored = client.apply(model, owner=owner)
    assert stored["spec"]["template"]["spec"]["containers"][0]["livenessProbe"]["exec"] == {
        "command": ["true"]
    }
    [reference] = stored["metadata"]["ownerReferences"]
    assert (reference["apiVersion"], reference["kind"], reference["uid"]) == (
        "v1",
        "ConfigMap",
        owner.metadata.uid,
    )

    nested = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata}
    nested["spec"] = {"selector": spec.selector, "template": template()}
    assert client.apply(nested, owner=owner) == stored

    ready = Condition(type="Available", status=True, reason="Up")
    assert client.patch_status(model, k8s.V1DeploymentStatus(replicas=1))["status"] == {"replicas": 1}
    client.patch_status(model, conditions=[ready], allow_loss=True)
    read = k8s.AppsV1Api(client.api_client()).read_namespaced_deployment("web", home.namespace)
    assert Condition.of(read, "Available").reason == "Up"
    read.spec.replicas = 3
    assert client.apply(read, force=True)["spec"]["replicas"] == 3

    client.event(owner, "Seen", "it was seen")
    assert [one["involvedObject"]["kind"] for one in home.list(EVENT)] == ["ConfigMap"]
    with pytest.raises(NotFound):
        client.log(k8s.V1Pod(metadata=metadata))
    client.delete(read)
    assert home.get(DEPLOYMENT, "web") is None


def test_a_model_of_a_secret_is_redacted_and_applied_once(start_rig, home):
    def body(ctx, obj):
        metadata = k8s.V1ObjectMeta(name="s", namespace=home.namespace)
        ctx.apply(k8s.V1Secret(metadata=metadata, string_data={"a": PLANTED}), owner=obj)
        ctx.event(obj, "Made", PLANTED)

    home.widget("w")
    assert start_rig(widget_operator(body, owns=[SECRET])[0]).ran() == ["w"]
    assert [one["message"] for one in home.list(EVENT)] == ["[redacted]"]
    assert home.get(SECRET, "s")["data"]


def test_a_model_in_a_resources_free_form_field_is_written_as_the_package_would():
    class Spec(Model):
        anything: dict[str, Any]

    class Site(Resource, api_version="example.com/v1"):
        spec: Spec

    site = Site(metadata=Metadata(name="s"), spec=Spec(anything={"pods": [template()]}))
    expected = k8s.ApiClient().sanitize_for_serialization(template())
    assert as_object(site)["spec"] == {"anything": {"pods": [expected]}}


def empty(name):
    """Only the class's name counts, and importing every real one takes seconds."""
    members = {"attribute_map": {"api_version": "apiVersion"}, "api_version": None}
    return type(name, (), members | {"__module__": "kubernetes.client.models"})()


def test_each_class_that_can_be_created_tells_the_type_that_the_package_posts_it_to():
    creates = re.compile(
        r"def create_\w+\(.*?body: (\w+).*?resource_path='/apis?/(\S+?v\d\w*|v1)/(\S+)'", re.S
    )
    untold = set()
    for file in Path(k8s.__file__).with_name("api").glob("*_v[0-9]*_api.py"):
        for name, api_version, rest in creates.findall(file.read_text()):
            try:
                if "{name}" not in rest:
                    obj = as_object(empty(name))
                    assert (obj["apiVersion"], name.endswith(obj["kind"])) == (api_version, True)
            except UsageError:
                untold.add(api_version.partition("/")[0].removesuffix(".k8s.io"))
    assert untold == {"authentication", "authorization", "internal.apiserver", "lifecycle"}


def test_derived_and_asyncio_classes_count_and_a_given_type_wins():
    class Mine(k8s.V1Job):
        pass

    assert as_object(Mine()) == {"apiVersion": "batch/v1", "kind": "Job"}
    assert as_object(aio.V1Secret()) == {"apiVersion": "v1", "kind": "Secret"}
    assert as_object(k8s.V1Job(api_version="batch/v2"))["apiVersion"] == "batch/v2"


def test_a_model_that_does_not_fit_says_why(client, home):
    metadata = k8s.V1ObjectMeta(name="c", namespace=home.namespace)
    for call, words in (
        (lambda: client.apply(template()), "V1PodTemplateSpec is only a part of an object"),
        (lambda: client.apply(k8s.V1Scale(metadata=metadata)), "give it api_version= and kind="),
        (lambda: client.apply(k8s.V1ConfigMap()), "needs metadata.name"),
        (lambda: client.apply(k8s.V1Secret(metadata=metadata, data={"a": b"b"})), "serializable: bytes"),
        (lambda: client.patch_status(k8s.V1Pod(metadata=metadata), k8s.V1Pod()), "takes what to write"),
    ):
        with pytest.raises(UsageError, match=words):
            call()
