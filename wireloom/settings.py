"""Every setting of the runtime. Each is a flag, and a `WIRELOOM_*` variable of the same name.

The groups exist so that a command can offer only the flags that it uses.
"""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

CLUSTER_NAME = r"^[A-Za-z0-9]([-A-Za-z0-9_.]{0,251}[A-Za-z0-9])?$"
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"


def _split_at(separator: str) -> BeforeValidator:
    def split(value: object) -> object:
        if isinstance(value, str):
            return [part.strip() for part in value.split(separator) if part.strip()]
        return value

    return BeforeValidator(split)


# A repeatable flag. Its variable holds the values separated by commas, or one to a line.
_Namespaces = Annotated[
    tuple[Annotated[str, Field(pattern=rf"^(\*|{_DNS_LABEL})$")], ...], NoDecode, _split_at(",")
]
_Lines = Annotated[tuple[str, ...], NoDecode, _split_at("\n")]


class _Group(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="WIRELOOM_", env_ignore_empty=True, frozen=True)


class StoreSettings(_Group):
    redis: str = Field(
        default="", repr=False, description="Redis URL. Default: the private Redis of `wireloom run`."
    )
    installation: str = Field(
        default="wireloom",
        pattern=rf"^{_DNS_LABEL}$",
        description="This installation's name, in its Redis keys and field managers.",
    )


class HomeSettings(_Group):
    kubeconfig: str | None = Field(
        default=None,
        description="The home kubeconfig. Default: KUBECONFIG, ~/.kube/config or the Pod's service account.",
    )
    context: str | None = Field(default=None, description="The kubeconfig's context to use.")
    cluster_name: str = Field(default="mgmt", pattern=CLUSTER_NAME, description="The home cluster's name.")


class FleetSettings(_Group):
    secret_namespace: _Namespaces = Field(
        default=("wireloom",), min_length=1, description="Where kubeconfig Secrets are, or * for everywhere."
    )
    kubeconfig_label: str = Field(
        default="sigs.k8s.io/multicluster-runtime-kubeconfig",
        description="The label of Secrets in multicluster-runtime's convention.",
    )
    kubeconfig_key: str = Field(default="kubeconfig", description="The data key of those Secrets.")
    qualify_names: bool = Field(
        default=False, description="Name each cluster NAMESPACE.NAME, after the namespace of its Secret."
    )
    secret_finalizer: bool = Field(default=True, description="Put a finalizer on kubeconfig Secrets.")
    clustername_configmap: bool = Field(
        default=True, description="Write the ConfigMap default/clustername into each member."
    )
    allow_insecure: bool = Field(
        default=False, description="Let Secrets ask for plain HTTP or unchecked certificates."
    )
    allow_files: bool = Field(default=False, description="Let Secrets name files on this machine.")
    allow_exec: _Lines = Field(
        default=(), description="A credential command that Secrets may ask for; * stands for one argument."
    )
    shared_cache: _Lines = Field(
        default=(),
        description="Narrow an always-on cache or switch it off, as in "
        "pods:namespaces=a,b or pods:labels=app=web or pods:fields=spec.nodeName=n1 or pods:off.",
    )
    removal_grace: float = Field(
        default=60, ge=0, description="Seconds for which reads of a removed cluster wait for its return."
    )


class WatcherSettings(_Group):
    watch_timeout: float = Field(
        default=60, ge=1, description="Seconds after which a watch is renewed, and a silent one noticed."
    )


class WorkerSettings(_Group):
    concurrency: int = Field(default=4, ge=1, description="How many keys each worker runs at once.")
    pool: Literal["prefork", "threads"] = Field(
        default="prefork", description="Threads use less memory, but cannot end a hung or crashing key alone."
    )


class LogSettings(_Group):
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        default="info", description="The least important messages to show."
    )
    log_format: Literal["auto", "text", "json"] = Field(
        default="auto", description="auto is text on a terminal and JSON elsewhere."
    )


class Settings(StoreSettings, HomeSettings, FleetSettings, WatcherSettings, WorkerSettings, LogSettings):
    """All groups together, as the roles take them."""
