"""A ClusterProfile and the provider file, restated as a kubeconfig's cluster and user.

The profile says where a cluster is, and the file which plugin logs in to it. Whoever writes a profile thus
chooses where a credential is sent, so the result is judged as a Secret's kubeconfig is.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import orjson

from ...model.errors import UsageError
from ...model.objects import Object
from ..auth.access import Access
from .convert import EXEC_EXTENSION, EXEC_FIELDS, to_access
from .documents import KubeconfigError, parse_document
from .fields import Fields
from .trust import Trust

# The first is the second's older name. Where both list a provider, the second counts.
PROVIDER_LISTS = ("credentialProviders", "accessProviders")
_EXTRA_ARGS = "clusterprofiles.multicluster.x-k8s.io/exec/additional-args"
_EXTRA_ENV = "clusterprofiles.multicluster.x-k8s.io/exec/additional-envs"
_ARGS_POLICY, _ENV_POLICY = "profileSourcedCLIArgsPolicy", "profileSourcedEnvVarsPolicy"
_POLICIES = {_ARGS_POLICY: ("Ignore", "Append"), _ENV_POLICY: ("Ignore", "AppendIfNotExists", "Replace")}
_PROFILE_TERMS = {
    "user.exec": "execConfig",
    "Secret": "ClusterProfile",
    "use a token or a client certificate, or ": "",
}


class NoProvider(KubeconfigError):
    """A profile offers no provider that the file has, as one that is meant for other consumers would."""


@dataclass(frozen=True, repr=False)
class Provider:
    """One entry of the provider file. Its policies say what a profile may add to the plugin's call."""

    name: str
    exec_config: Fields
    args_policy: str
    env_policy: str

    def plugin(self, extensions: Fields) -> Object:
        args, env = self.exec_config.texts("args"), _env_of(self.exec_config)
        if self.args_policy == "Append":
            args += extensions.texts(_EXTRA_ARGS)
        if self.env_policy != "Ignore":
            given = extensions.child(_EXTRA_ENV)
            extra = {name: given.text(name) for name in given.values}
            env = env | extra if self.env_policy == "Replace" else extra | env
        return {
            **self.exec_config.only(["apiVersion", "command", "provideClusterInfo"]),
            "args": list(args),
            "env": [{"name": name, "value": value} for name, value in env.items()],
        }


def load_providers(path: str) -> list[Provider]:
    """In the file's order, which is that of preference."""
    try:
        file = Fields("", parse_document(Path(path).expanduser().read_bytes(), "the file"))
        if not (providers := [_provider(entry) for entry in file.children("providers")]):
            raise file.error("providers", "is missing or empty: list each with its name and execConfig")
    except OSError as error:
        raise UsageError(f"--clusterprofile-provider-file {path} cannot be read: {error.strerror}") from None
    except KubeconfigError as error:
        cause = str(error).removesuffix(": export it again")  # That advice is for a kubeconfig.
        raise UsageError(f"--clusterprofile-provider-file {path}: {cause}") from None
    return providers


def parse_cluster_profile(profile: Object, providers: Sequence[Provider], trust: Trust) -> Access:
    """Runs nothing and connects to nothing. Raises KubeconfigError, which quotes none of the profile."""
    status = Fields("", profile).child("status")
    offered = {one.text("name"): one for field in PROVIDER_LISTS for one in status.children(field)}
    provider = next((one for one in providers if one.name in offered), None)
    if provider is None:
        known = ", ".join(one.name for one in providers)
        raise NoProvider(
            f"status.accessProviders has none of the provider file's ({known}): add its provider to that file"
            if offered
            else "status.accessProviders is empty: the cluster's manager must fill it"
        )

    cluster = Fields("cluster", offered[provider.name].child("cluster").values)
    by_name = {one.text("name"): one.values.get("extension") for one in cluster.children("extensions")}
    user = Fields("user", {"exec": provider.plugin(Fields("cluster.extensions", by_name))})
    try:
        access = to_access(Fields("cluster", {**cluster.values, "extensions": None}), user, trust)
    except KubeconfigError as error:
        message = str(error)
        for ours, theirs in _PROFILE_TERMS.items():
            message = message.replace(ours, theirs)
        raise KubeconfigError(f"with provider {provider.name}, {message}") from None
    # A Secret may not configure a plugin. Here it is the provider file that asks for the cluster's details.
    if access.plugin and access.plugin.wants_cluster_info and (config := by_name.get(EXEC_EXTENSION)):
        plugin = dataclasses.replace(access.plugin, cluster_config=orjson.dumps(config))
        return dataclasses.replace(access, plugin=plugin)
    return access


def _provider(entry: Fields) -> Provider:
    _refuse_unknown(entry, {"name", "execConfig", *_POLICIES})
    exec_config = entry.child("execConfig")
    _refuse_unknown(exec_config, EXEC_FIELDS)
    if not entry.text("name"):
        raise entry.error("name", "is missing: give the name that the profiles have in accessProviders")
    if not exec_config.text("command"):
        raise exec_config.error("command", "is missing: name the plugin")
    policies = {field: entry.text(field) or "Ignore" for field in _POLICIES}
    for field, choices in _POLICIES.items():
        if policies[field] not in choices:
            raise entry.error(field, f"must be one of {', '.join(choices)}")
    provider = Provider(entry.text("name"), exec_config, policies[_ARGS_POLICY], policies[_ENV_POLICY])
    provider.plugin(Fields("", {}))  # This reports bad arguments now, and not for each profile.
    return provider


def _refuse_unknown(fields: Fields, known: set[str]) -> None:
    """The file is the administrator's own, so unlike a Secret it may be quoted."""
    for field in fields.values:
        if field in fields and field not in known:
            raise fields.error(field, f"is unknown: keep only {', '.join(sorted(known))}")


def _env_of(exec_config: Fields) -> dict[str, str]:
    return {entry.text("name"): entry.text("value") for entry in exec_config.children("env")}
