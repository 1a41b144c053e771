"""Waiting until an API server goes by the webhook configurations that it has stored.

It learns of each kind through a watch, in order. So once a configuration that was written last has taken
effect, every earlier change has too.
"""

import secrets
from functools import partial

from ..installation.webhooks.configurations import KINDS
from ..kube.client import KubeClient
from ..kube.config.kubeconfig import load_home
from ..local import ApiServer, wait_until
from ..model.errors import ApiError
from ..model.kinds import Kind
from ..model.names import DOMAIN
from ..model.objects import Object
from .crds import MANAGER

_LABEL = f"{DOMAIN}/probe"
_TIMEOUT = 60


def await_configurations(server: ApiServer) -> None:
    with KubeClient(load_home(str(server.kubeconfig), None)) as api:
        for kind in KINDS.values():
            name = f"probe-{secrets.token_hex(4)}.{DOMAIN}"
            api.create(_probe(kind, name, server.url), manager=MANAGER)
            wait_until(partial(_is_in_force, api, name), timeout=_TIMEOUT, what=f"a {kind.kind} to apply")
            api.delete(kind, "", name)


def _probe(kind: Kind, name: str, url: str) -> Object:
    """It refuses the ConfigMaps that are labelled with its name, since the server does not trust itself."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}
    webhook = {
        "name": name,
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": url},
        "rules": [rule],
        "objectSelector": {"matchLabels": {_LABEL: name}},
        "failurePolicy": "Fail",
        "sideEffects": "None",
    }
    return {
        "apiVersion": kind.api_version,
        "kind": kind.kind,
        "metadata": {"name": name},
        "webhooks": [webhook],
    }


def _is_in_force(api: KubeClient, name: str) -> bool:
    # No handler is asked about this namespace, so none sees the probe.
    metadata = {"name": "probe", "namespace": "kube-system", "labels": {_LABEL: name}}
    try:
        api.create(
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}, manager=MANAGER, dry_run=True
        )
    except ApiError as error:
        return name in str(error)
    return False
