"""From an Srlinux to its Pod, and from the Pod to the status. A Pod that exists keeps its spec."""

from contextlib import suppress

from wireloom import AlreadyExists, ApiError, Context, Key, Requeue
from wireloom.model.objects import Object, is_terminating
from wireloom.model.ownership import is_owned_by

from ...apis.srlinux import hardware
from ...apis.srlinux.kinds import DOMAIN, Srlinux
from ...kit.manifests import manifest
from ...kit.objects import untyped
from ...kit.unreadable import list_all
from ..decisions import config_maps, licences, macs, pods
from ..progress import PENDING, Progress, container
from ..resources import CONFIG_MAP, LICENCES, POD
from ..settings import Settings
from .licences import provide

_OURS = f"{DOMAIN}/managed"  # an annotation on the ConfigMaps that may be updated
_ENDED = ("Failed", "Succeeded")  # an evicted Pod's phase follows its exit status
_UNWATCHED = Requeue(after=15)  # someone else's Pod may lack the labels that we watch


def reconcile(settings: Settings, ctx: Context, key: Key) -> Requeue | None:
    node = ctx.get(Srlinux, key)
    if node is None or node.metadata.deletion_timestamp:
        return None
    shared = {name: _ensure_shared(ctx, key.namespace, name) for name in config_maps.CONTENTS}
    licence_keys, kept_in = provide(ctx, settings.srlinux_license_namespace, key.namespace)

    pod = ctx.get(POD, key)
    if pod and not is_owned_by(pod, untyped(node)):
        ctx.event(
            node, "PodNotOwned", f"Pod {key.name} is someone else's: delete or rename one", warning=True
        )
        _report(ctx, node, None)
        return _UNWATCHED
    if pod and pod["status"]["phase"] in _ENDED and not is_terminating(pod):
        cause = pod["status"].get("reason", "it has ended")
        ctx.event(node, "PodReplaced", f"The Pod is being replaced: {cause}", warning=True)
        ctx.delete(pod)
        return Requeue(after=0)
    if pod is None:
        node = _report(ctx, node, None)
        pod = _create_pod(settings, ctx, node, shared[config_maps.VARIANTS], licence_keys, kept_in)
    _report(ctx, node, pod)
    return None


def _ensure_shared(ctx: Context, namespace: str, name: str) -> dict[str, str]:
    """Creates or updates a shared ConfigMap, and returns its data. Keys that users have added stay."""
    data = config_maps.CONTENTS[name]
    if (present := ctx.get(CONFIG_MAP, name)) is None:
        with suppress(AlreadyExists):  # Another node of the namespace has just made it.
            metadata = {"annotations": {_OURS: "true"}}
            ctx.create(manifest("v1", "ConfigMap", name, namespace, metadata=metadata, data=data))
        return data
    if _OURS in present["metadata"].get("annotations", {}):
        if name == config_maps.VARIANTS:
            variants = present.get("data", {})
            neighbours = ctx.list(POD, namespace=namespace) if config_maps.outdated(variants) else []
            mounted = {key for pod in neighbours for key in config_maps.mounted_variants(pod)}
            data = config_maps.variants_to_write(variants, mounted)
        present = ctx.patch(present, {"data": data})
    return dict(present.get("data", {}))


def _create_pod(
    settings: Settings,
    ctx: Context,
    node: Srlinux,
    variants: dict[str, str],
    licence_keys: list[str],
    kept_in: str,
) -> Object | None:
    licence, model = licences.key_for(node, licence_keys), pods.model_of(node)
    config_map, where = pods.config_map_of(node), f"{kept_in}/{LICENCES}"
    blocker = pods.validation_error(node, variants)
    if not blocker and node.spec.config.config_data_present and not ctx.get(CONFIG_MAP, config_map):
        blocker = "ConfigMissing", f"Waiting for ConfigMap {config_map}"
    if not blocker and licence and licence not in licence_keys:
        blocker = "LicenseMissing", f"Waiting for the key {licence} in Secret {where}"
    if blocker:
        ctx.event(node, *blocker, warning=True)
        return None
    if not licence and model in hardware.MODELS and hardware.MODELS[model].needs_licence:
        message = f"Model {model} does not run without a licence: put all.key in Secret {where}"
        ctx.event(node, "LicenseMissing", message, warning=True)

    variant = config_maps.variant_for(model, variants) or model
    pod = pods.pod_for(
        node,
        init_image=settings.srlinux_init_image,
        licence=licence,
        base_mac=_mac(ctx, node),
        variant=variant,
        chassis_mode=config_maps.chassis_mode(variant, variants),
    )
    try:
        return ctx.create(pod, owner=node)
    except ApiError as error:
        ctx.event(node, "PodRefused", str(error), warning=True)
        raise


def _mac(ctx: Context, node: Srlinux) -> str:
    """The node's part of its base MAC. It is noted on the Srlinux, so the next Pod has the same."""
    if not (chosen := node.metadata.annotations.get(macs.ANNOTATION)):
        chosen = macs.choose(node, list_all(ctx, Srlinux, namespace=node.metadata.namespace))
        ctx.patch(node, {"metadata": {"annotations": {macs.ANNOTATION: chosen}}})
    return chosen


def _report(ctx: Context, node: Srlinux, pod: Object | None) -> Srlinux:
    status: Object = dict.fromkeys(["status", "image", "ready", "startup-config"])
    if pod:
        ready, phase = container(pod).get("ready"), Progress.of(pod, node.status.startup_config.phase).phase
        status = {
            "status": pod["status"]["phase"],
            "image": pod["spec"]["containers"][0]["image"],
            "ready": ready or None,
            "startup-config": {"phase": phase} if ready or phase != PENDING else None,
        }
    return ctx.patch_status(node, status)
