"""Topologies for the tests."""

from itertools import pairwise

import pytest
import yaml
from wireloom.operators.labs.render.renderer import Renderer
from wireloom.operators.labs.resources import File, Lab, LabSpec
from wireloom.operators.labs.topology.findings import BadTopology
from wireloom.operators.labs.topology.reader import read_lab

from wireloom import Metadata

LINUX = {"kind": "linux", "image": "busybox"}
SRL = {"kind": "nokia_srlinux", "image": "srlinux:24.10.1"}


def topology(nodes, *links, name="t", **sections):
    """`nodes` is a mapping, or names with spaces between them. A link is 'a:eth1 b:eth1', or as in a file."""
    body = {
        "defaults": LINUX,
        **sections,
        "nodes": dict.fromkeys(nodes.split()) if isinstance(nodes, str) else nodes,
        "links": [{"endpoints": link.split()} if isinstance(link, str) else link for link in links],
    }
    return yaml.safe_dump({"name": name, "topology": body}, sort_keys=False)


def chain(names):
    return [f"{near}:east {far}:west" for near, far in pairwise(names)]


def lab(text, name="t", *, namespace="default", files=None, **spec):
    held = [File(path=path, text=content) for path, content in (files or {}).items()]
    metadata = Metadata(name=name, namespace=namespace)
    return Lab(metadata=metadata, spec=LabSpec(topology=text, files=held, **spec))


def read(text, **options):
    return read_lab(lab(text, **options))


def rendered(text, **options):
    """By kind and name."""
    manifests = Renderer(read(text, **options), "default", "t").manifests()
    return {f"{one['kind']}/{one['metadata']['name']}": one for one in manifests}


def container(settings, *links, **options):
    """That of the node `a`. Its links may end on `b`."""
    objects = rendered(topology({"a": settings} | ({"b": None} if links else {}), *links), **options)
    return objects["Pod/a"]["spec"]["containers"][0]


def env_of(container):
    return {one["name"]: one["value"] for one in container["env"]}


def files_in(objects, pod="a"):
    """The text of each file that the node finds, by its path. An empty folder's is None."""
    data, spec = objects.get(f"ConfigMap/{pod}-config", {}).get("data"), objects[f"Pod/{pod}"]["spec"]
    items = {volume["name"]: volume.get("configMap", {}).get("items") for volume in spec["volumes"]}
    found = {}
    for mount in spec["containers"][0].get("volumeMounts", ()):
        inside = mount.get("subPath", "")
        volume, _, file = inside.partition("/") if mount["name"] == "copies" else (mount["name"], "", inside)
        if not items[volume]:
            found[mount["mountPath"]] = None
        for item in items[volume] or ():
            found[mount["mountPath"] + ("" if file else f"/{item['path']}")] = data[item["key"]]
    return found


def errors(text, **options):
    with pytest.raises(BadTopology) as caught:
        read(text, **options)
    return "\n".join(caught.value.errors)
