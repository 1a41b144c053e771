"""The kinds. Srlinux has the names and fields that srl-controller gives it, with their mix of - and _."""

from pydantic import Field

from wireloom import Column, Model, Resource

DOMAIN = "srlinux.wireloom.io"
# These are annotations, since srl-controller's CRD would prune a new field.
ENV_FROM = f"{DOMAIN}/env-from"  # names a Secret whose keys become variables
LIMITS = f"{DOMAIN}/limits"  # names the constraints that are limits too, as in "cpu,memory"


class Certificate(Model):
    cert_name: str | None = Field(default=None, alias="cert_name")
    key_name: str | None = Field(default=None, alias="key_name")
    common_name: str | None = Field(default=None, alias="common_name")
    key_size: int | None = Field(default=None, alias="key_size")


class Config(Model):
    image: str | None = None
    """The default is ghcr.io/nokia/srlinux, with the version as its tag."""
    init_image: str | None = Field(default=None, alias="init-image")
    """Of the container that waits for the interfaces."""
    command: list[str] | None = None
    args: list[str] | None = None
    env: dict[str, str] = Field(default_factory=dict)
    sleep: int | None = None
    """Seconds to wait before the boot."""
    config_data_present: bool | None = Field(default=None, alias="config_data_present")
    """Whether the ConfigMap NAME-config has a startup config."""
    config_file: str | None = Field(default=None, alias="config_file")
    """Its key there, which ends in .cli or .json."""
    config_path: str | None = Field(default=None, alias="config_path")
    """Where it is mounted. The default is /tmp/startup-config."""
    entry_command: str | None = Field(default=None, alias="entry_command")
    """Not used."""
    cert: Certificate | None = None
    """Not used."""


class Spec(Model):
    model: str | None = None
    """A key of the ConfigMap srlinux-variants. The default is ixrd2l."""
    version: str | None = None
    """Chooses the licence, and the tag of the default image."""
    num_interfaces: int | None = Field(default=None, alias="num-interfaces")
    """How many data interfaces to wait for."""
    constraints: dict[str, str] | None = None
    """The cpu and memory to request. The default is 500m and 2Gi."""
    config: Config = Field(default_factory=Config)


class StartupConfig(Model):
    phase: str | None = None
    """pending, loaded, not-provided or failed."""


class Status(Model):
    status: str | None = None
    """The Pod's phase."""
    image: str | None = None
    ready: bool | None = None
    """Whether the node takes configuration."""
    startup_config: StartupConfig = Field(default_factory=StartupConfig, alias="startup-config")


class Srlinux(
    Resource,
    api_version="kne.srlinux.dev/v1",
    columns=[
        Column("Age", ".metadata.creationTimestamp", type="date"),
        Column("Image", ".status.image"),
        Column("Status", ".status.status"),
        Column("Ready", ".status.ready"),
        Column("Config", ".status.startup-config.phase"),
    ],
):
    """One SR Linux node."""

    spec: Spec = Field(default_factory=Spec)
    license_key: str | None = Field(default=None, alias="license_key")
    """The key of the Secret srlinux-licenses to mount, if none matches the version."""
    status: Status = Field(default_factory=Status)
