"""Reading what decides whether a spare is stale. The pool's controller and the gateway must agree on it."""

from wireloom import Client, Cluster

from ..apis.netcon.kinds import Problem, ProblemEnvironment
from ..kit.names import is_subdomain
from .decisions import templates
from .decisions.templates import Revision
from .resources import CONFIG_MAP, LAB


def current(reader: Cluster | Client, problem: Problem) -> Revision:
    template, namespace = problem.spec.template, problem.metadata.namespace
    names = {file.config_map_ref.name for file in templates.files_of(template)}
    config_maps = {
        name: reader.get(CONFIG_MAP, name, namespace=namespace, live=True) if is_subdomain(name) else None
        for name in names
    }
    return templates.revision_of(template, config_maps)


def is_of(reader: Cluster | Client, revision: Revision, lab: ProblemEnvironment) -> bool:
    if templates.has_record(lab):
        return revision.matches_record(lab)
    name, namespace = lab.metadata.name, lab.metadata.namespace
    deployed = reader.get(LAB, name, namespace=namespace, live=True) if reader.has(LAB) else None
    return revision.could_have_made(lab, deployed)
