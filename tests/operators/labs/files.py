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


def errors(text, **options):
    with pytest.raises(BadTopology) as caught:
        read(text, **options)
    return "\n".join(caught.value.errors)
