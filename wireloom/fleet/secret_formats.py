"""Which Secrets register a cluster, under what name, and with what credentials. Nothing here connects.

A ClusterProfile counts as one more format, so each `secret` here may be one.
"""

import base64
import dataclasses
import enum
import re

from ..kube.auth.access import Access
from ..kube.config.addresses import address
from ..kube.config.kubeconfig import KubeconfigError, Trust, parse_argocd, parse_untrusted
from ..model.kinds import Kind
from ..model.names import DOMAIN, digest
from ..model.objects import Object, is_terminating
from ..settings import CLUSTER_NAME, FleetSettings
from ..store.membership.registry import PROFILE_PREFIX, SecretRef
from .cluster_profiles import access_version, is_profile, profile_access

SECRET = Kind("v1", "Secret")
SUFFIX = "-kubeconfig"
CLUSTER_API_LABEL = "cluster.x-k8s.io/cluster-name"
ARGO_CD_LABEL = "argocd.argoproj.io/secret-type"
# `cluster remove` sets this annotation to the Secret's own UID, so that it means nothing on a copy.
REMOVE = f"{DOMAIN}/remove"
# In an Argo CD Secret, these stand for the cluster that the Secret is in.
_IN_CLUSTER = [address(f"https://kubernetes.default.svc{domain}") for domain in ("", ".cluster.local")]


class SecretFormat(enum.Enum):
    PLAIN = enum.auto()
    CLUSTER_API = enum.auto()
    MULTICLUSTER_RUNTIME = enum.auto()
    ARGO_CD = enum.auto()
    CLUSTER_PROFILE = enum.auto()


def trust(settings: FleetSettings) -> Trust:
    return Trust(settings.allow_insecure, settings.allow_files, settings.allow_exec)


def format_of(secret: Object, settings: FleetSettings) -> SecretFormat | None:
    """None if the Secret registers no cluster. Its metadata is enough to tell."""
    name, labels = secret["metadata"]["name"], secret["metadata"].get("labels") or {}
    if is_profile(secret):
        return SecretFormat.CLUSTER_PROFILE
    if labels.get(ARGO_CD_LABEL) == "cluster":
        return SecretFormat.ARGO_CD
    if labels.get(settings.kubeconfig_label) == "true":
        return SecretFormat.MULTICLUSTER_RUNTIME
    if not name.endswith(SUFFIX):
        return None
    cluster = labels.get(CLUSTER_API_LABEL)
    # Cluster API keeps a second Secret for people, but a Cluster's own name may end in -user too.
    if name.endswith(f"-user{SUFFIX}") and name != f"{cluster}{SUFFIX}":
        return None
    return SecretFormat.CLUSTER_API if cluster else SecretFormat.PLAIN


def is_registering(secret: Object, settings: FleetSettings) -> bool:
    is_leaving = is_terminating(secret) or is_marked_for_removal(secret)
    return format_of(secret, settings) is not None and not is_leaving


def is_marked_for_removal(secret: Object) -> bool:
    mark = (secret["metadata"].get("annotations") or {}).get(REMOVE)
    return mark is not None and mark == secret["metadata"].get("uid")


def labels_of(secret: Object, cluster: Object) -> dict[str, str]:
    """A member's labels. `cluster` is the Cluster API object beside the Secret, or empty."""
    return {**(cluster.get("metadata", {}).get("labels") or {}), **(secret["metadata"].get("labels") or {})}


def ref_of(secret: Object) -> SecretRef:
    metadata = secret["metadata"]
    name = PROFILE_PREFIX + metadata["name"] if is_profile(secret) else metadata["name"]
    return SecretRef(metadata["namespace"], name, metadata["uid"], metadata["resourceVersion"])


def published_ref(secret: Object) -> SecretRef:
    """As the registry has it. `secret` must be whole."""
    ref = ref_of(secret)
    return dataclasses.replace(ref, version=access_version(secret)) if ref.is_profile else ref


def stands_for_home(secret: Object, settings: FleetSettings) -> bool:
    """Whether it is Argo CD's Secret for its own cluster. Its metadata is not enough to tell."""
    is_argo = format_of(secret, settings) is SecretFormat.ARGO_CD
    return is_argo and address(_text(secret, "server")) in _IN_CLUSTER


def may_label_home(secret: Object, settings: FleetSettings) -> bool:
    """One that `stands_for_home` proves no access, so any tenant's would do under `--secret-namespace *`."""
    return secret["metadata"]["namespace"] in settings.secret_namespace


def cluster_api_name(secret: Object) -> str:
    """Of the Cluster that the Secret would belong to. One that Cluster API did not make may have no label."""
    metadata = secret["metadata"]
    return str((metadata.get("labels") or {}).get(CLUSTER_API_LABEL) or metadata["name"].removesuffix(SUFFIX))


def cluster_name(secret: Object, settings: FleetSettings) -> str | None:
    """The cluster that a Secret names, if any. Argo CD keeps the name in the Secret's data."""
    metadata = secret["metadata"]
    match format_of(secret, settings):
        case None:
            return None
        case SecretFormat.PLAIN | SecretFormat.CLUSTER_API:
            name = cluster_api_name(secret)
        case SecretFormat.MULTICLUSTER_RUNTIME | SecretFormat.CLUSTER_PROFILE:
            name = metadata["name"]
        case SecretFormat.ARGO_CD if stands_for_home(secret, settings):
            return None
        case SecretFormat.ARGO_CD:
            name = _text(secret, "name") or metadata["name"]
    return _fitted(f"{metadata['namespace']}.{name}" if settings.qualify_names else name)


def name_asked_by(secret: Object, settings: FleetSettings) -> str | None:
    """The name that it competes for. A ClusterProfile that cannot be used leaves its name to others."""
    if not is_registering(secret, settings):
        return None
    try:
        if is_profile(secret):
            access_of(secret, settings)
    except KubeconfigError:
        return None
    return cluster_name(secret, settings)


def access_of(secret: Object, settings: FleetSettings) -> Access:
    """Raises KubeconfigError, which quotes none of the Secret's values."""
    match format_of(secret, settings):
        case None:
            raise KubeconfigError("the Secret no longer registers a cluster")
        case SecretFormat.CLUSTER_PROFILE:
            return profile_access(secret, settings, trust(settings))
        case SecretFormat.ARGO_CD if stands_for_home(secret, settings):
            raise KubeconfigError("the Secret stands for the home cluster, and gives no member of its own")
        case SecretFormat.ARGO_CD:
            _check_namespaces(secret, settings)
            server = _required(secret, "server").decode(errors="replace").strip()
            return parse_argocd(server, _value(secret, "config"), trust(settings))
        case SecretFormat.MULTICLUSTER_RUNTIME:
            return parse_untrusted(_required(secret, settings.kubeconfig_key), trust(settings))
        case SecretFormat.PLAIN | SecretFormat.CLUSTER_API:
            return parse_untrusted(_required(secret, "value"), trust(settings))


def _check_namespaces(secret: Object, settings: FleetSettings) -> None:
    """Argo CD keeps to a Secret's `namespaces`. Our limit is the same in every cluster, and must fit them."""
    allowed = set(filter(None, map(str.strip, _text(secret, "namespaces").split(","))))
    if allowed and not settings.only_namespace:
        raise KubeconfigError(
            "the Secret's data key 'namespaces' limits the cluster, and this installation works in every "
            "namespace: pass --only-namespace for some of those, or remove that key"
        )
    if allowed and (beyond := [one for one in settings.only_namespace if one not in allowed]):
        raise KubeconfigError(
            f"the Secret's data key 'namespaces' lacks {', '.join(beyond)}: "
            "add it there, or take it out of --only-namespace"
        )


def _fitted(name: str) -> str:
    """Cleaning alone would give `a/b` and `a:b` one name, so a cleaned name ends in a hash."""
    if re.fullmatch(CLUSTER_NAME, name):
        return name
    readable = re.sub(r"[^A-Za-z0-9_.]+", "-", name)[:200].strip("-_.")
    return f"{readable or 'cluster'}-{digest(name)}"


def _value(secret: Object, key: str) -> bytes:
    return base64.b64decode((secret.get("data") or {}).get(key) or "")


def _text(secret: Object, key: str) -> str:
    return _value(secret, key).decode("utf-8-sig", errors="replace").strip()


def _required(secret: Object, key: str) -> bytes:
    if value := _value(secret, key):
        return value
    keys = sorted(secret.get("data") or ())
    if key in keys:
        raise KubeconfigError(f"the Secret's data key {key!r} is empty")
    others = f", only {', '.join(map(repr, keys[:5]))}" if keys else ""
    raise KubeconfigError(f"the Secret has no data key {key!r}{others}")
