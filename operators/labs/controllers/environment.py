"""Runs the ProblemEnvironments of our Workers as Labs, and reports on them as a worker's agent does.

`claim` labels ours. The other controller selects by that label, so other agents' environments never get our
finalizer.
"""

import time

from wireloom import AlreadyExists, Condition, Context, Key, Metadata, Requeue
from wireloom.model.ownership import is_owned_by

from ...apis.netcon import kinds as pools
from ...apis.netcon.kinds import DEPLOYED, SCHEDULED, EnvironmentStatus, ProblemEnvironment, Worker
from ...kit.conditions import is_true
from ...kit.objects import untyped
from ..decisions import environment_status
from ..resources import CLUSTER_LABEL, CONFIG_MAP, READY, File, Lab, LabSpec, Placement

FINALIZER = "labs.wireloom.io/environment"

_DESTROY_WITHIN = 120.0


class _MissingFile(Exception):
    pass


def claim(ctx: Context, key: Key) -> None:
    environment = ctx.get(ProblemEnvironment, key)
    if not (environment and environment.spec.worker_name and is_true(environment, SCHEDULED)):
        return
    worker = ctx.get(Worker, environment.spec.worker_name, namespace="")
    if worker and (cluster := worker.metadata.labels.get(CLUSTER_LABEL)):
        ctx.patch(environment, {"metadata": {"labels": {CLUSTER_LABEL: cluster}}})


def reconcile(ctx: Context, key: Key) -> None:
    if (environment := ctx.get(ProblemEnvironment, key)) is None or not is_true(environment, SCHEDULED):
        return
    lab = ctx.get(Lab, key)
    try:
        # Once a lab runs, an edit of the ConfigMaps must not restart it under a contestant.
        if not (lab and is_owned_by(untyped(lab), untyped(environment))) or lab.readiness.reason == "Invalid":
            lab = ctx.apply(_lab_for(ctx, environment), owner=environment)
            ctx.event(environment, "Deploying", f"Deploying Lab {key.name}")
    except (_MissingFile, AlreadyExists) as cause:
        _report(ctx, environment, None, environment_status.failed(str(cause)))
    else:
        _report(ctx, environment, lab, environment_status.deployment(environment, lab))


def clean(ctx: Context, key: Key) -> Requeue | None:
    environment, lab = ctx.get(ProblemEnvironment, key), ctx.get(Lab, key)
    if not (environment and lab and is_owned_by(untyped(lab), untyped(environment))):
        return None
    ctx.delete(lab)
    since = lab.metadata.deletion_timestamp
    if since and time.time() - since.timestamp() > _DESTROY_WITHIN:
        stuck = Condition(type=READY, status=False, reason="DestroyFailed", message=lab.readiness.message)
        ctx.patch_status(environment, conditions=[stuck])
    return Requeue(after=_DESTROY_WITHIN if since else 0.2)


def _lab_for(ctx: Context, environment: ProblemEnvironment) -> Lab:
    spec, metadata = environment.spec, environment.metadata
    files = [_file(ctx, one) for one in spec.config_files]
    source = _file(ctx, spec.topology_file)
    # Text is copied verbatim, since the pool compares it with the ConfigMap's.
    if (topology := source.text or source.as_text()) is None:
        raise _MissingFile(f"the key {spec.topology_file.config_map_ref.key} has no UTF-8 text")
    everything = Placement(nodes="*", cluster=metadata.labels[CLUSTER_LABEL])
    return Lab(
        metadata=Metadata(name=metadata.name, namespace=metadata.namespace),
        spec=LabSpec(topology=topology, files=files, placements=[everything]),
    )


def _file(ctx: Context, file: pools.File) -> File:
    name, key = file.config_map_ref.name, file.config_map_ref.key
    # Read live: the pool would take a lab made from a stale copy for one of its current revision.
    if (config_map := ctx.get(CONFIG_MAP, name, live=True)) is None:
        raise _MissingFile(f"ConfigMap {name} does not exist")
    if (content := file.content_in(config_map)) is None:
        raise _MissingFile(f"ConfigMap {name} has no key {key}")
    return File.of(f"config/{key}", content)


def _report(ctx: Context, environment: ProblemEnvironment, lab: Lab | None, deployed: Condition) -> None:
    before = Condition.of(environment, DEPLOYED)
    has_changed = (before.reason, before.message) != (deployed.reason, deployed.message)
    is_news = has_changed and deployed.reason != "NotDeployed"
    if is_news:
        ctx.apply(environment_status.deploy_log(environment, lab, deployed, time.time()), owner=environment)
    containers = environment_status.containers(lab) if lab else []
    fields = EnvironmentStatus(containers=containers) if containers else {"containers": None}
    ctx.patch_status(environment, fields, conditions=[deployed])
    if is_news:
        ctx.event(environment, deployed.reason, deployed.message, warning=not deployed.status)
