"""Every setting of the runtime and the commands. Each is a flag, and a `WIRELOOM_*` variable.

The groups exist so that a command can offer only the flags that it uses.
"""

import re
from dataclasses import dataclass
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from .model.errors import UsageError
from .model.selectors import parse_labels

CLUSTER_NAME = r"^[A-Za-z0-9]([-A-Za-z0-9_.]{0,251}[A-Za-z0-9])?$"
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
CLUSTER_NAME_IN_WORDS = "letters and digits, with '-', '_' or '.' between them"
_DNS_LABEL_IN_WORDS = "up to 63 lower-case letters and digits, with '-' between them"


@dataclass(frozen=True)
class Flag:
    """What the command line shows of a setting, beyond what its type says."""

    placeholder: str = ""
    short: str = ""
    expects: str = ""  # its pattern, in words
    separator: str = ""  # between the values of a list's default


def _split_at(separator: str) -> BeforeValidator:
    def split(value: object) -> object:
        if isinstance(value, str):
            return [part.strip() for part in value.split(separator) if part.strip()]
        return value

    return BeforeValidator(split)


def _checked_selector(text: str) -> str:
    try:
        if not parse_labels(text):
            raise ValueError("an empty selector would put every cluster into one stage")
    except UsageError as error:
        raise ValueError(str(error)) from None
    return text.strip()


def _checked_webhook_url(text: str) -> str:
    """An API server takes no other form. The path is limited too, since routers differ in how they decode."""
    if not (text := text.strip().rstrip("/")):
        return text
    form = (
        r"(?i:https)://(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9]([-A-Za-z0-9]|\.(?!\.))*)(:[0-9]+)?(/[-\w~][-\w~.]*)*"
    )
    if not re.fullmatch(form, text, re.ASCII) or urlsplit(text).port == 0:
        raise ValueError(
            "give https://HOST, and perhaps a port and a path, as in https://hooks.example.com:9443"
        )
    if urlsplit(text).hostname in ("0.0.0.0", "::"):
        raise ValueError("give the address that clusters dial, and not the one to listen on")
    return f"https{text[len('https') :]}"


# A repeatable flag. Its variable has the values separated by commas, or one to a line.
_Namespaces = Annotated[
    tuple[Annotated[str, Field(pattern=rf"^(\*|{_DNS_LABEL})$")], ...],
    NoDecode,
    _split_at(","),
    Flag("NAMESPACE", expects=f"{_DNS_LABEL_IN_WORDS}, or * for all", separator=","),
]
_NamespaceNames = Annotated[
    tuple[Annotated[str, Field(pattern=rf"^{_DNS_LABEL}$")], ...],
    NoDecode,
    _split_at(","),
    Flag("NAME", expects=_DNS_LABEL_IN_WORDS),
]
_ClusterNames = Annotated[
    tuple[Annotated[str, Field(pattern=CLUSTER_NAME)], ...],
    NoDecode,
    _split_at(","),
    Flag("NAME", expects=CLUSTER_NAME_IN_WORDS),
]
_Lines = Annotated[tuple[str, ...], NoDecode, _split_at("\n")]
_Selectors = Annotated[
    tuple[Annotated[str, AfterValidator(_checked_selector)], ...], NoDecode, _split_at("\n"), Flag("SELECTOR")
]
_Limits = Annotated[
    tuple[Annotated[str, Field(pattern=r"^([^=\s]+=)?[0-9]{1,9}$")], ...],
    NoDecode,
    _split_at(","),
    Flag("[CONTROLLER=]N", expects="a whole number from 0 up, as in 100 or widget=100"),
]
_Seconds = Annotated[float, Flag("SECONDS")]

_PORT = r"([0-9]{1,4}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])"
_BindAddress = Annotated[
    str,
    Field(pattern=rf"^(0|(\[[^\]]+\]|[^:]*):{_PORT})$"),
    Flag("[HOST]:PORT", expects="a port and perhaps a host, as in :8081 or 127.0.0.1:8081"),
]


class Group(BaseSettings):
    """Settings that belong together. Those that are not given are read from their variables."""

    model_config = SettingsConfigDict(
        env_prefix="WIRELOOM_",
        env_ignore_empty=True,
        frozen=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
        defer_build=True,  # a process uses few of the groups
    )


class InstallationSettings(Group):
    installation: Annotated[str, Flag("NAME", expects=_DNS_LABEL_IN_WORDS)] = Field(
        default="wireloom",
        pattern=rf"^{_DNS_LABEL}$",
        description="This installation's name, in its Redis keys and field managers.",
    )


class StoreSettings(InstallationSettings):
    redis: Annotated[str, Flag("URL")] = Field(
        default="", repr=False, description="Redis URL. Default: the private Redis of `wireloom run`."
    )


class BrokerSettings(Group):
    broker: Annotated[str, Flag("URL")] = Field(
        default="", repr=False, description="Another Redis for Celery's messages. Default: that of --redis."
    )


class HomeSettings(Group):
    kubeconfig: Annotated[str | None, Flag("FILE")] = Field(
        default=None,
        description="The home kubeconfig. Default: KUBECONFIG, ~/.kube/config or the Pod's service account.",
    )
    context: str | None = Field(default=None, description="The kubeconfig's context to use.")
    cluster_name: Annotated[str, Flag("NAME", expects=CLUSTER_NAME_IN_WORDS)] = Field(
        default="mgmt", pattern=CLUSTER_NAME, description="The home cluster's name."
    )


class NamespaceSettings(Group):
    only_namespace: _NamespaceNames = Field(
        default=(),
        description="Work in this namespace, for which a Role is enough. "
        "The first is the default --secret-namespace.",
    )


class FleetSettings(NamespaceSettings):
    """How clusters are registered, what their Secrets may ask for, and what is always cached."""

    secret_namespace: _Namespaces = Field(
        default=("wireloom",), min_length=1, description="Where kubeconfig Secrets are, or * for everywhere."
    )
    kubeconfig_label: str = Field(
        default="sigs.k8s.io/multicluster-runtime-kubeconfig",
        description="The label of Secrets in multicluster-runtime's convention.",
    )
    kubeconfig_key: str = Field(default="kubeconfig", description="The data key of those Secrets.")
    clusterprofile_provider_file: Annotated[str, Flag("FILE")] = Field(
        default="", description="Also register ClusterProfiles, with the credential plugins of this file."
    )
    clusterprofile_namespace: _Namespaces = Field(
        default=(), description="Where ClusterProfiles are, or * for everywhere. Default: --secret-namespace."
    )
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
    allow_files: bool = Field(
        default=False,
        description="Let Secrets name local files: any CA, and the credential files of --allow-exec.",
    )
    allow_exec: _Lines = Field(
        default=(),
        description="Server URLs, and then the credential command that Secrets may ask for to reach them; "
        "* stands for one argument, and NAME=* for a variable's value.",
    )
    shared_cache: _Lines = Field(
        default=(),
        description="Narrow an always-on cache or switch it off, as in "
        "pods:namespaces=a,b or pods:labels=app=web or pods:fields=spec.nodeName=n1 or pods:off.",
    )
    lease_namespace: Annotated[str, Flag("NAMESPACE", expects=_DNS_LABEL_IN_WORDS)] = Field(
        default="",
        pattern=rf"^({_DNS_LABEL})?$",
        description="Where the controllers' Leases are. Default: the first --secret-namespace.",
    )
    removal_grace: _Seconds = Field(
        default=60, ge=0, description="Seconds to wait for the return of a cluster's Secret, or of a label."
    )
    webhook_url: Annotated[str, AfterValidator(_checked_webhook_url), Flag("URL")] = Field(
        default="", description="Where clusters reach the admission handlers. Without it, none is registered."
    )

    def model_post_init(self, context: object, /) -> None:
        """With --only-namespace, no default needs a permission outside those namespaces."""
        if only := self.only_namespace:
            defaults = {"secret_namespace": only[:1], "clustername_configmap": "default" in only}
            vars(self).update({name: defaults[name] for name in defaults.keys() - self.model_fields_set})


class ScopeSettings(NamespaceSettings):
    take_over: bool = Field(
        default=False, description="Take the controllers from an installation that has another Redis."
    )
    read_only: bool = Field(default=False, description="Run the controllers, but write to no cluster.")
    only_cluster: _ClusterNames = Field(default=(), description="Work in this cluster, and leave the rest.")


class RolloutSettings(Group):
    rollout_revision: Annotated[str, Flag("NAME", expects=f"up to 63 {CLUSTER_NAME_IN_WORDS}")] = Field(
        default="",
        pattern=r"^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$",
        description="The name of the workers' revision, such as an image's tag. A new name is new code.",
    )
    rollout_stage: _Selectors = Field(
        default=(),
        description="A new revision or a fan-out's edit reaches these clusters first, stage by stage. "
        "The rest are the last stage.",
    )
    rollout_bake: _Seconds = Field(
        default=300, ge=0, description="Seconds for which a stage must stay healthy, once its keys have run."
    )
    rollout_configmap: Annotated[str, Flag("NAMESPACE/NAME", expects="NAMESPACE/NAME")] = Field(
        default="",
        pattern=rf"^({_DNS_LABEL}/{_DNS_LABEL})?$",
        description="The Helm chart's ConfigMap, which names the wanted revision. The chart sets this.",
    )


class ProcessSettings(Group):
    health_probe_bind_address: _BindAddress = Field(
        default="0", description="Where to serve /healthz and /readyz, such as :8081. 0 is nowhere."
    )
    metrics_bind_address: _BindAddress = Field(
        default="0", description="Where to serve the installation's /metrics, such as :8080. 0 is nowhere."
    )
    grace_period: _Seconds = Field(
        default=25, ge=1, description="Seconds after SIGTERM by which the process has ended."
    )


class WatcherSettings(Group):
    watch_timeout: _Seconds = Field(
        default=60, ge=1, description="Seconds after which a watch is renewed, and a silent one noticed."
    )


class WebhookSettings(Group):
    webhook_bind_address: Annotated[
        str,
        Field(pattern=rf"^((\[[^\]]+\]|[^:]*):{_PORT})?$"),
        Flag("[HOST]:PORT", expects="a port and perhaps a host, as in :9443 or 127.0.0.1:9443"),
    ] = Field(
        default="", description="Where the webhook listens. Default: the port of --webhook-url, or 9443."
    )
    webhook_cert_dir: Annotated[str, Flag("FOLDER")] = Field(
        default="",
        description="A folder with tls.crt, tls.key and perhaps ca.crt. Default: the webhook makes its own.",
    )


class WorkerSettings(Group):
    concurrency: int = Field(
        default=4, ge=1, description="Each worker's slots: how many tasks it runs at once, if they compute."
    )
    threads: int = Field(
        default=16, ge=1, description="How many keys run at once for each slot, if they wait."
    )
    coroutines: int = Field(
        default=256, ge=1, description="How many keys of async controllers run at once for each slot."
    )
    pool: Literal["prefork", "threads"] = Field(
        default="prefork",
        description="prefork has up to a process for each slot, and threads one for all.",
    )
    request_rate: Annotated[float, Flag("N")] = Field(
        default=0,
        ge=0,
        description="The most API calls a second to one cluster, by all workers; 0 is no limit.",
    )
    max_deletes: _Limits = Field(
        default=(),
        description="Hold a controller's deletions past N in ten minutes, over the whole fleet; 0 holds all.",
    )


class LogSettings(Group):
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        default="info", description="The least important messages to show."
    )
    log_format: Literal["auto", "text", "json"] = Field(
        default="auto", description="auto is text on a terminal and JSON elsewhere."
    )


class Settings(
    StoreSettings,
    BrokerSettings,
    HomeSettings,
    FleetSettings,
    ScopeSettings,
    RolloutSettings,
    ProcessSettings,
    WatcherSettings,
    WebhookSettings,
    WorkerSettings,
    LogSettings,
):
    """All groups together, as the roles take them."""


# The groups below belong to single commands.


class RunSettings(Group):
    workers: int = Field(default=1, ge=0, description="How many workers to start.")


class RbacSettings(InstallationSettings):
    service_account: Annotated[str, Flag("NAMESPACE/NAME", expects="NAMESPACE/NAME, in lower case")] = Field(
        default="",
        pattern=rf"^({_DNS_LABEL}/{_DNS_LABEL}(\.{_DNS_LABEL})*)?$",
        description="Who gets the roles. Default: the installation's name, in namespace wireloom "
        "or the first --only-namespace.",
    )


class FlowerSettings(Group):
    address: Annotated[str, Flag("ADDRESS")] = Field(
        default="127.0.0.1", min_length=1, description="The address that Flower listens on."
    )
    port: int = Field(default=5555, ge=0, le=65535, description="Flower's port; 0 takes any that is free.")
    basic_auth: Annotated[str, Flag("USER:PASSWORD", expects="USER:PASSWORD")] = Field(
        default="",
        repr=False,
        pattern=r"^([^:\s\p{Cc}]+:\P{Cc}+)?$",
        description="Flower's login. Default: the user wireloom, with a new password that is printed once.",
    )
    max_tasks: int = Field(default=10_000, ge=1, description="How many of the latest tasks Flower keeps.")


class MemberSettings(Group):
    from_kubeconfig: Annotated[str | None, Flag("FILE")] = Field(
        default=None, description="The new member's kubeconfig. Default: the home kubeconfig."
    )
    from_context: str | None = Field(
        default=None, description="The new member's context. Default: its kubeconfig's current one."
    )
    label: Annotated[_Lines, Flag("KEY=VALUE", "-l")] = Field(
        default=(), description="A label by which controllers can select the cluster; KEY- removes one."
    )


class AdminSettings(Group):
    from_kubeconfig: Annotated[str | None, Flag("FILE")] = Field(
        default=None,
        description="An administrator's kubeconfig for the member. Default: its stored credentials.",
    )
    from_context: str | None = Field(
        default=None, description="That administrator's context, in this file or in the home kubeconfig."
    )


class AccountSettings(RbacSettings):
    create_account: bool = Field(
        default=False,
        description="Make a service account in the member for the APPs, and store only its token.",
    )


class ListingSettings(Group):
    output: Annotated[Literal["table", "json"], Flag(short="-o")] = Field(
        default="table", description="How to print the list; json is one array."
    )


class ClusterFilter(Group):
    cluster: Annotated[str, Flag("NAME", "-c")] = Field(default="", description="Only this cluster.")


class GetSettings(ClusterFilter):
    namespace: Annotated[str, Flag("NAMESPACE", "-n")] = Field(default="", description="Only this namespace.")
    selector: Annotated[str, Flag("SELECTOR", "-l")] = Field(
        default="", description="Only objects with these labels, as in app=web,tier!=db."
    )
    output: Annotated[Literal["table", "wide", "json", "yaml", "name"], Flag(short="-o")] = Field(
        default="table", description="How to print the objects; name is cluster/namespace/name."
    )


class KeyFilter(ClusterFilter):
    controller: Annotated[str, Flag("NAME")] = Field(default="", description="Only this controller.")


class QueueListSettings(KeyFilter, ListingSettings):
    state: Literal["running", "failing", "terminal", "parked", "waiting", "scheduled"] | None = Field(
        default=None, description="Only keys in this state."
    )
    limit: int = Field(default=1000, ge=0, description="The most keys to list; 0 lists all.")


class PlanSettings(KeyFilter):
    key: Annotated[str, Flag("KEY")] = Field(default="", description="Only this cluster/namespace/name.")
    sync_timeout: _Seconds = Field(
        default=60, ge=1, description="Seconds to wait for the clusters to be listed."
    )


class UninstallSettings(InstallationSettings):
    dry_run: bool = Field(default=False, description="List what would be removed, and remove nothing.")


class WhySettings(ListingSettings):
    controller: Annotated[str, Flag("NAME")] = Field(default="", description="Only this controller.")


class PauseTarget(KeyFilter):
    all: bool = Field(default=False, description="Every controller, in every cluster.")


class PauseSettings(PauseTarget):
    reason: str = Field(default="", max_length=200, description="Why, for whoever finds it paused.")


class RolloutStatusSettings(ListingSettings):
    wait: bool = Field(default=False, description="Wait until a revision's rollout is done or stops.")
    wait_timeout: _Seconds = Field(
        default=0, ge=0, description="Seconds after which --wait fails; 0 is never."
    )


class PromoteSettings(Group):
    all: bool = Field(default=False, description="Skip all stages that are left.")


class RetrySettings(KeyFilter):
    all: bool = Field(default=False, description="Retry the failing keys of every controller.")


class DeletesListSettings(KeyFilter, ListingSettings):
    limit: int = Field(default=1000, ge=0, description="The most deletions to list; 0 lists all.")


class ApproveSettings(KeyFilter):
    all: bool = Field(default=False, description="Approve all that is held, of every controller.")
