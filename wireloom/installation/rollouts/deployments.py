"""The workers' Deployments that the Helm chart leaves to us: one for each revision, which Helm never deletes.

The chart's ConfigMap names the revision that is wanted. It is made the owner of the Deployments, and each of
those the owner of its files, so the garbage collector removes what `helm uninstall` would leave.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ...kube.client import KubeClient
from ...model.errors import ApiError, Conflict, Forbidden, NotFound
from ...model.kinds import Kind
from ...model.names import DOMAIN
from ...model.objects import Object, is_terminating, version_of
from .census import Deployed

_DEPLOYMENT = Kind("apps/v1", "Deployment")
_CONFIG_MAP = Kind("v1", "ConfigMap")
_REVISION = f"{DOMAIN}/revision"
_RELEASE = "app.kubernetes.io/instance"
_TIMEOUT = 5.0


class WorkerDeployments:
    """One look at them. A refusal is noted in `problem` and not raised, since rollouts must go on."""

    def __init__(self, home: KubeClient, configmap: str) -> None:
        """`configmap` is NAMESPACE/NAME. Without one, nothing is read."""
        self._home = home
        self._namespace, _, self._name = configmap.partition("/")
        self._configmap: Object = {}
        self._by_revision: dict[str, Object] = {}
        self.problem = ""
        if configmap:
            self._read()

    def _read(self) -> None:
        # Helm applies ConfigMaps before Deployments. Read in that order, a new one could seem superseded.
        labelled: list[Object] = []
        with self._attempt("list Deployments"):
            labelled = self._home.list(_DEPLOYMENT, self._namespace, labels=_REVISION, timeout=_TIMEOUT)
        self._configmap = self._get_configmap()
        if _wanted_by(self._configmap):
            self._by_revision = {_label(one, _REVISION): one for one in labelled if self._is_ours(one)}

    def _get_configmap(self) -> Object:
        """There is none once the stages have been switched off."""
        with self._attempt(f"get the ConfigMap {self._name}"):
            return self._home.get(_CONFIG_MAP, self._namespace, self._name, timeout=_TIMEOUT)
        return {}

    def _is_ours(self, deployment: Object) -> bool:
        """The labels alone would also match someone's copy."""
        name = f"{self._configmap['data'].get('workers')}-{_label(deployment, _REVISION)}"
        is_of_release = _label(deployment, _RELEASE) == _label(self._configmap, _RELEASE)
        return is_of_release and deployment["metadata"]["name"] == name and not is_terminating(deployment)

    @property
    def deployed(self) -> Deployed:
        wanted = _wanted_by(self._configmap)
        return Deployed(wanted, frozenset(self._by_revision) - {wanted})

    def adopt(self) -> None:
        """The files go first, since a Deployment that has its owner is not looked at again."""
        for revision, deployment in self._by_revision.items():
            metadata, owner = deployment["metadata"], _reference(_CONFIG_MAP, self._configmap)
            owners = metadata.get("ownerReferences", [])
            if any(one["uid"] == owner["uid"] for one in owners):
                continue
            name = metadata["name"]
            with self._attempt(f"set the owners of the Deployment and ConfigMap {name}"):
                # The chart's Role names only the wanted revision's files.
                if revision == self.deployed.wanted and _has_files(deployment):
                    with suppress(NotFound):
                        self._patch(_CONFIG_MAP, name, ownerReferences=[_reference(_DEPLOYMENT, deployment)])
                version = version_of(deployment)
                self._patch(_DEPLOYMENT, name, ownerReferences=[*owners, owner], resourceVersion=version)

    def retire(self, revision: str) -> bool:
        """Returns whether its Deployment was deleted. It is not if a `helm rollback` has come meanwhile."""
        if _wanted_by(self._get_configmap()) in ("", revision):
            return False
        metadata = self._by_revision[revision]["metadata"]
        with self._attempt(f"delete the Deployment {metadata['name']}"):
            self._home.delete(
                _DEPLOYMENT, self._namespace, metadata["name"], uid=metadata["uid"], timeout=_TIMEOUT
            )
            return True
        return False

    def _patch(self, kind: Kind, name: str, **metadata: object) -> None:
        patch = {"metadata": metadata}
        self._home.patch(kind, self._namespace, name, patch, manager=DOMAIN, timeout=_TIMEOUT)

    @contextmanager
    def _attempt(self, action: str) -> Iterator[None]:
        try:
            yield
        except (NotFound, Conflict):  # The next look sees what has changed.
            pass
        except ApiError as error:
            is_forbidden = isinstance(error, Forbidden)
            advice = f" Their account needs the chart's Role {self._name}." if is_forbidden else ""
            self.problem = self.problem or (
                f"The watchers cannot {action} in namespace {self._namespace}, "
                f"so old workers may be left running: {error}.{advice}"
            )


def _wanted_by(configmap: Object) -> str:
    return str(configmap.get("data", {}).get("revision", ""))


def _label(obj: Object, name: str) -> str:
    return str(obj["metadata"].get("labels", {}).get(name, ""))


def _has_files(deployment: Object) -> bool:
    """The ConfigMap of a revision's files has the name of its Deployment."""
    volumes = deployment["spec"]["template"]["spec"].get("volumes", ())
    return any(one.get("configMap", {}).get("name") == deployment["metadata"]["name"] for one in volumes)


def _reference(kind: Kind, owner: Object) -> Object:
    metadata = owner["metadata"]
    return {
        "apiVersion": kind.api_version,
        "kind": kind.kind,
        "name": metadata["name"],
        "uid": metadata["uid"],
    }
