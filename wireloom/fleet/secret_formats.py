"""Which Secrets register a cluster, under what name, and with what credentials. Nothing here connects."""

import base64
import enum
import re

from ..kube.auth.access import Access
from ..kube.config.kubeconfig import KubeconfigError, Trust, parse_argocd, parse_untrusted
from ..model.kinds import Kind
from ..model.names import DOMAIN, digest
from ..model.objects import Object, is_terminating
from ..settings import CLUSTER_NAME, FleetSettings
from ..store.membership.registry import SecretRef

SECRET = Kind("v1", "Secret")
SUFFIX = "-kubeconfig"
CLUSTER_API_LABEL = "cluster.x-k8s.io/cluster-name"
ARGO_CD_LABEL = "argocd.argoproj.io/secret-type"
# `cluster remove` sets this annotation to the Secret's own UID, so that it means nothing on a copy.
REMOVE = f"{DOMAIN}/remove"


class SecretFormat(enum.Enum):
    PLAIN = enum.auto()
    CLUSTER_API = enum.auto()
    MULTICLUSTER_RUNTIME = enum.auto()
    ARGO_CD = enum.auto()


def trust(settings: FleetSettings) -> Trust:
    return Trust(settings.allow_insecure, settings.allow_files, settings.allow_exec)


def format_of(secret: Object, settings: FleetSettings) -> SecretFormat | None:
    """None if the Secret registers no cluster. Its metadata is enough to tell."""
    name, labels = secret["metadata"]["name"], secret["metadata"].get("labels") or {}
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
    return SecretRef(*(secret["metadata"][part] for part in ("namespace", "name", "uid", "resourceVersion")))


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
        case SecretFormat.MULTICLUSTER_RUNTIME:
            name = metadata["name"]
        case SecretFormat.ARGO_CD:
            name = _value(secret, "name").decode(errors="replace").strip() or metadata["name"]
    return _fitted(f"{metadata['namespace']}.{name}" if settings.qualify_names else name)


def access_of(secret: Object, settings: FleetSettings) -> Access:
    """Raises KubeconfigError, which quotes none of the Secret's values."""
    match format_of(secret, settings):
        case None:
            raise KubeconfigError("the Secret no longer registers a cluster")
        case SecretFormat.ARGO_CD:
            server = _required(secret, "server").decode(errors="replace").strip()
            return parse_argocd(server, _required(secret, "config"), trust(settings))
        case SecretFormat.MULTICLUSTER_RUNTIME:
            return parse_untrusted(_required(secret, settings.kubeconfig_key), trust(settings))
        case SecretFormat.PLAIN | SecretFormat.CLUSTER_API:
            return parse_untrusted(_required(secret, "value"), trust(settings))


def _fitted(name: str) -> str:
    """Cleaning alone would give `a/b` and `a:b` one name, so a cleaned name ends in a hash."""
    if re.fullmatch(CLUSTER_NAME, name):
        return name
    readable = re.sub(r"[^A-Za-z0-9_.]+", "-", name)[:200].strip("-_.")
    return f"{readable or 'cluster'}-{digest(name)}"


def _value(secret: Object, key: str) -> bytes:
    return base64.b64decode((secret.get("data") or {}).get(key) or "")


def _required(secret: Object, key: str) -> bytes:
    if value := _value(secret, key):
        return value
    keys = sorted(secret.get("data") or ())
    if key in keys:
        raise KubeconfigError(f"the Secret's data key {key!r} is empty")
    others = f", only {', '.join(map(repr, keys[:5]))}" if keys else ""
    raise KubeconfigError(f"the Secret has no data key {key!r}{others}")
